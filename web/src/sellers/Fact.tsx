// One thing that is known of a seller: the points it earns, where it comes from, and its correction.
import { useSignal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import { may } from "../core/me";
import { asProblem, type Problem } from "../core/problem";
import type { Output } from "../core/runtime";
import { day, joined, labelOf } from "../core/words";
import { Icon } from "../parts/Icon";
import { OutsideLink } from "../parts/OutsideLink";
import { Failed } from "../parts/States";
import { type Field, FieldInput } from "./FieldInput";

type Seller = Output<"seller">;

interface Props {
  fact: Seller["facts"][number];
  criteria: Seller["criteria"];
  field?: Field;
  correct: (value: string) => Promise<void>;
}

export function Fact({ fact, criteria, field, correct }: Props) {
  const editing = useSignal(false);
  const busy = useSignal(false);
  const problem = useSignal<Problem | null>(null);
  const item = useRef<HTMLLIElement>(null);
  const name = labelOf(fact.field);
  useEffect(
    () => item.current?.querySelector<HTMLElement>("[name=value]")?.focus(),
    [editing.value],
  );

  function close() {
    editing.value = false;
    problem.value = null;
    item.current?.querySelector("button")?.focus();
  }

  async function save(value: string) {
    if (busy.value) return;
    busy.value = true;
    await correct(value).then(close, (error) => (problem.value = asProblem(error)));
    busy.value = false;
  }

  function submit(event: Event) {
    event.preventDefault();
    save(String(new FormData(event.target as HTMLFormElement).get("value")));
  }

  return (
    <li ref={item} class="stack tight">
      <div class="fact">
        <h3>{name}</h3>
        <p class={fact.text === null ? "quiet" : criteria.length ? "strong" : ""}>
          {fact.text ?? "Unknown"}
        </p>
        <div class="row">{criteria.map(points)}</div>
        {may("correct") && (
          <button
            type="button"
            class="plain square"
            title="Correct"
            aria-label={`Correct ${name}`}
            aria-expanded={editing.value}
            onClick={() => (editing.value = !editing.value)}
          >
            <Icon name="pencil" />
          </button>
        )}
      </div>
      {criteria
        .filter((each) => each.state !== "met")
        .map((each) => (
          <p class="small quiet">For points: {each.wanted}</p>
        ))}
      {fact.quote && <blockquote class="small">{fact.quote}</blockquote>}
      {(fact.url || fact.supplied_by) && (
        <p class="small quiet">
          {fact.url && <OutsideLink href={fact.url} whole />}{" "}
          {joined(
            fact.supplied_by && `${fact.corrected ? "Corrected by" : "From"} ${fact.supplied_by}`,
            fact.date && day(fact.date),
          )}
        </p>
      )}
      {editing.value && (
        <form class="row" onSubmit={submit}>
          <FieldInput field={field} label={name} initial={fact.text} />
          <button type="submit" class="primary" aria-busy={busy.value}>
            Save
          </button>
          {fact.corrected && (
            <button type="button" onClick={() => save("")}>
              Withdraw
            </button>
          )}
          <button type="button" class="plain" onClick={close}>
            Cancel
          </button>
        </form>
      )}
      <Failed title="Not corrected" problem={problem.value} />
    </li>
  );
}

function points({ disqualifies, state, points, weight }: Seller["criteria"][number]) {
  if (disqualifies) return <span class="tag bad">Disqualifies</span>;
  if (!weight) return null;
  const tone = state === "met" ? "good" : "";
  return (
    <span class={`tag figures ${tone}`}>
      {state === "unknown" ? `${weight} unproven` : `${points} of ${weight} points`}
    </span>
  );
}
