import { useEffect } from "preact/hooks";
import { Kept } from "../core/kept";
import { Icon } from "../parts/Icon";
import type { Thread } from "./thread";

interface Props {
  thread: Thread;
  keptAs: string;
  label: string;
  /** The rep can type, but not yet send. */
  waiting?: boolean;
  /** Called when the answer has ended, however it did. */
  onEnd?: () => void;
}

const underWay = new Set<string>(); // by `keptAs`

export function Composer({ thread, keptAs, label, waiting, onEnd }: Props) {
  const typed = new Kept<string>(keptAs);
  const sent = new Kept<string>(`${keptAs}/sent`); // until it is answered, in case of a reload
  const answering = thread.answering.value;

  function giveBack() {
    if (sent.value) typed.value = [sent.value, typed.value].filter(Boolean).join("\n");
    sent.value = null;
  }

  async function send(event: Event) {
    event.preventDefault();
    const prompt = typed.value?.trim();
    if (!prompt || waiting || answering) return;
    [sent.value, typed.value] = [prompt, null];
    underWay.add(keptAs);
    if (await thread.send(prompt)) sent.value = null;
    underWay.delete(keptAs);
    giveBack();
    onEnd?.();
  }

  useEffect(() => {
    if (!underWay.has(keptAs)) giveBack();
  }, [keptAs]);
  return (
    <form class="composer" onSubmit={send}>
      <textarea
        rows={1}
        aria-label={label}
        placeholder={label}
        value={typed.value ?? ""}
        onInput={(event) => (typed.value = event.currentTarget.value || null)}
        onKeyDown={(event) => {
          if (event.key === "Enter" && !event.shiftKey && !event.isComposing) send(event);
        }}
      />
      {answering ? (
        <button
          key="stop"
          type="button"
          class="square"
          aria-label="Stop"
          onClick={() => answering.abort()}
        >
          <Icon name="stop" />
        </button>
      ) : (
        <button
          key="send"
          type="submit"
          class="square primary"
          aria-label="Send"
          disabled={waiting}
        >
          <Icon name="send" />
        </button>
      )}
    </form>
  );
}
