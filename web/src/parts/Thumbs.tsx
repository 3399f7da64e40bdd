import { signal, useSignal } from "@preact/signals";
import { asProblem } from "../core/problem";
import { type Input, run } from "../core/runtime";
import { Icon } from "./Icon";

type Thumb = Input<"feedback">["thumb"];

const given = signal<Record<string, Thumb>>({}); // by request

/** `of` names the answer for a screen reader, as in "this brief". */
export function Thumbs({ requestId, of }: { requestId: string; of: string }) {
  const said = useSignal("");
  const commenting = useSignal(false);
  const chosen = given.value[requestId];

  async function rate(thumb: Thumb, comment = "") {
    said.value = "";
    try {
      const { warnings } = await run("feedback", { request_id: requestId, thumb, comment });
      given.value = { ...given.value, [requestId]: thumb };
      commenting.value = thumb === "down" && !comment;
      said.value = warnings[0] ?? "Thank you.";
    } catch (error) {
      said.value = `Not saved. ${asProblem(error).message}`;
    }
  }

  function sendComment(event: Event) {
    event.preventDefault();
    rate("down", String(new FormData(event.target as HTMLFormElement).get("comment")));
  }

  return (
    <div class="thumbs">
      <span class="small quiet" role="status">
        {said}
      </span>
      {(["up", "down"] as const).map((thumb) => (
        <button
          type="button"
          class={`plain square ${thumb}`}
          aria-label={`Thumb ${thumb} for ${of}`}
          aria-pressed={chosen === thumb}
          onClick={() => rate(thumb)}
        >
          <Icon name="thumb" />
        </button>
      ))}
      {commenting.value && (
        <form class="row" onSubmit={sendComment}>
          <input
            name="comment"
            aria-label="What was wrong?"
            placeholder="What was wrong?"
            maxLength={2000}
            required
          />
          <button type="submit">Comment</button>
        </form>
      )}
    </div>
  );
}
