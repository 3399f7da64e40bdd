import type { Answer } from "../core/runtime";
import { joined, labelOf, moment } from "../core/words";
import { Icon } from "../parts/Icon";
import { Failed, Warnings } from "../parts/States";
import { Thumbs } from "../parts/Thumbs";
import { nameOf } from "./briefs";
import { Changes } from "./Changes";
import type { Draft, Edits, Outcome, WrapUp } from "./wrapUp";

type Task = NonNullable<Edits["tasks"]>[number];

const MAY_BE_LOGGED = "This call may be in HubSpot already. Trying again will not log it twice.";
const DISCARD_SENT =
  "This call may be in HubSpot already, so typing it again could log it twice. Erase it anyway?";
const MAX_TASKS = 10;
const OUTCOMES: Record<Outcome, true> = {
  connected: true,
  left_live_message: true,
  left_voicemail: true,
  no_answer: true,
  busy: true,
  wrong_number: true,
};

interface Props {
  wrapUp: WrapUp;
  preview: Answer<"wrap_up">;
  draft: Draft;
}

export function DraftForm({ wrapUp, preview, draft }: Props) {
  const { edits, sent } = wrapUp.call ?? {};
  const { busy } = wrapUp;
  const { unfinished } = preview.output;

  function log(event: Event) {
    event.preventDefault();
    wrapUp.log();
  }

  function backToNotes() {
    if (edits && !confirm("Go back to your notes, and lose your edits to this draft?")) return;
    wrapUp.problem.value = null;
    wrapUp.change({ preview: undefined, edits: undefined });
  }

  return (
    <>
      <form class="stack" onSubmit={log} onKeyDown={holdBackEnter}>
        <p class="small quiet">
          {joined(
            draft.contact.id ? nameOf(draft.contact) : `New contact ${nameOf(draft.contact)}`,
            moment(draft.called_at),
            ...draft.links.map((link) => link.name),
          )}
        </p>
        <fieldset class="stack" disabled={busy || sent}>
          <div class="pairs uneven">
            <label>
              Title
              <input
                required
                maxLength={200}
                value={edits?.title ?? draft.call.title}
                onInput={(event) => wrapUp.edit({ title: event.currentTarget.value })}
              />
            </label>
            <label>
              Outcome
              <select
                value={edits?.outcome ?? draft.call.outcome}
                onChange={(event) => wrapUp.edit({ outcome: event.currentTarget.value as Outcome })}
              >
                {Object.keys(OUTCOMES).map((outcome) => (
                  <option value={outcome}>{labelOf(outcome)}</option>
                ))}
              </select>
            </label>
          </div>
          <label>
            Summary
            <textarea
              required
              maxLength={8000}
              value={edits?.summary ?? draft.call.summary}
              onInput={(event) => wrapUp.edit({ summary: event.currentTarget.value })}
            />
          </label>
          <Tasks wrapUp={wrapUp} draft={draft} />
          <Changes wrapUp={wrapUp} draft={draft} />
        </fieldset>
        <Warnings of={preview.warnings} />
        {unfinished && !sent && (
          <fieldset class="row" disabled={busy}>
            <legend>
              Is this the same call as “{unfinished.call.title}”, {moment(unfinished.called_at)},
              which is half logged?
            </legend>
            <button type="button" onClick={() => wrapUp.logEarlier(unfinished, true)}>
              Yes, finish that one instead
            </button>
            <button type="button" onClick={() => wrapUp.logEarlier(unfinished, false)}>
              No, finish that one first
            </button>
          </fieldset>
        )}
        <Failed
          title={sent ? MAY_BE_LOGGED : "Nothing was logged"}
          problem={wrapUp.problem.value}
        />
        {sent && !busy && !wrapUp.problem.value && <Warnings of={[MAY_BE_LOGGED]} />}
        <div class="row actions">
          <button type="submit" class="primary" aria-busy={busy}>
            {busy ? "Logging…" : sent ? "Try again" : "Log call"}
          </button>
          {!sent && (
            <button type="button" disabled={busy} onClick={backToNotes}>
              Back to notes
            </button>
          )}
          <button
            type="button"
            class="plain"
            disabled={busy}
            onClick={() =>
              confirm(sent ? DISCARD_SENT : "Erase this draft and your notes?") && wrapUp.discard()
            }
          >
            Discard
          </button>
        </div>
      </form>
      <Thumbs requestId={preview.requestId} of="this draft" />
    </>
  );
}

/** Enter in a field would log the call, which cannot be undone. */
function holdBackEnter(event: KeyboardEvent): void {
  if (event.key === "Enter" && event.target instanceof HTMLInputElement) event.preventDefault();
}

function Tasks({ wrapUp, draft }: Omit<Props, "preview">) {
  const tasks: Task[] =
    wrapUp.call?.edits?.tasks ??
    draft.call.tasks.map(({ subject, due, due_at }) => ({
      subject,
      due,
      due_time: due_at.slice(11, 16),
    }));

  function set(index: number, changes: Partial<Task>) {
    wrapUp.edit({
      tasks: tasks.map((task, at) => (at === index ? { ...task, ...changes } : task)),
    });
  }

  return (
    <fieldset class="stack tight">
      <legend>Follow-up tasks</legend>
      {tasks.map((task, index) => (
        <div class="task">
          <input
            aria-label={`Task ${index + 1}`}
            required
            maxLength={200}
            value={task.subject}
            onInput={(event) => set(index, { subject: event.currentTarget.value })}
          />
          <input
            type="date"
            aria-label={`Date of task ${index + 1}`}
            required
            value={task.due}
            onInput={(event) => set(index, { due: event.currentTarget.value })}
          />
          <input
            type="time"
            aria-label={`Time of task ${index + 1}`}
            value={task.due_time ?? ""}
            onInput={(event) => set(index, { due_time: event.currentTarget.value || null })}
          />
          <button
            type="button"
            class="plain square"
            aria-label={`Remove task ${index + 1}`}
            onClick={() => wrapUp.edit({ tasks: tasks.filter((_, at) => at !== index) })}
          >
            <Icon name="close" />
          </button>
        </div>
      ))}
      {tasks.length < MAX_TASKS && (
        <button
          type="button"
          class="plain add"
          onClick={() =>
            wrapUp.edit({ tasks: [...tasks, { subject: "", due: draft.called_at.slice(0, 10) }] })
          }
        >
          <Icon name="plus" />
          Add a task
        </button>
      )}
    </fieldset>
  );
}
