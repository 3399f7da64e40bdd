import { Kept } from "../core/kept";
import { Icon } from "../parts/Icon";
import type { Thread } from "./thread";

interface Props {
  thread: Thread;
  keptAs: string;
  label: string;
  /** The rep can type, but not yet send. */
  waiting?: boolean;
  onSend?: (answered: Promise<boolean>) => void;
}

export function Composer({ thread, keptAs, label, waiting, onSend }: Props) {
  const typed = new Kept<string>(keptAs);
  const answering = thread.answering.value;

  async function send(event: Event) {
    event.preventDefault();
    const prompt = typed.value?.trim();
    if (!prompt || waiting || answering) return;
    typed.value = null;
    const answered = thread.send(prompt);
    onSend?.(answered);
    if (!(await answered)) typed.value = [prompt, typed.value].filter(Boolean).join("\n");
  }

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
