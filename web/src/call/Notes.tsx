import { moment } from "../core/words";
import { Failed } from "../parts/States";
import type { WrapUp } from "./wrapUp";

const QUICK = [
  { label: "No answer", notes: "No answer.", outcome: "no_answer" },
  { label: "Voicemail", notes: "Left a voicemail.", outcome: "left_voicemail" },
] as const;
const NEW_CONTACT = { name: "Name", phone: "Phone", company: "Company", email: "Email" };

/** `newNumber` is set if HubSpot has no such contact, and is the number if that was asked for. */
export function Notes({ wrapUp, newNumber }: { wrapUp: WrapUp; newNumber?: string }) {
  const { call } = wrapUp;
  const { busy } = wrapUp;

  function writeUp(event: Event) {
    event.preventDefault();
    wrapUp.preview();
  }

  function quick({ notes, outcome }: (typeof QUICK)[number], button: HTMLButtonElement) {
    wrapUp.change({ notes });
    if (newNumber === undefined) wrapUp.preview(outcome);
    else button.form?.querySelector("input")?.focus();
  }

  return (
    <form class="stack" onSubmit={writeUp}>
      <textarea
        class="notes"
        aria-label="Call notes"
        placeholder="Type as you talk, or paste a transcript."
        required
        readOnly={busy}
        value={call?.notes ?? ""}
        onInput={(event) => wrapUp.change({ notes: event.currentTarget.value })}
        onKeyDown={(event) => {
          if (event.key === "Enter" && (event.ctrlKey || event.metaKey))
            event.currentTarget.form?.requestSubmit();
        }}
      />
      {newNumber !== undefined && <NewContact wrapUp={wrapUp} number={newNumber} />}
      <Failed title="Nothing was logged, and your notes are kept" problem={wrapUp.problem.value} />
      <div class="row">
        <button
          type="submit"
          class="primary"
          aria-busy={busy}
          aria-keyshortcuts="Control+Enter Meta+Enter"
        >
          {busy ? "Writing up…" : "Write up"}
        </button>
        {call ? (
          <>
            {wrapUp.problem.value && call.notes && (
              <button type="button" onClick={() => wrapUp.preview("connected")}>
                Use my notes as typed
              </button>
            )}
            <button
              type="button"
              class="plain"
              disabled={busy}
              onClick={() => confirm("Erase these notes?") && wrapUp.discard()}
            >
              Discard
            </button>
            <span class="small quiet">Call of {moment(call.calledAt)}</span>
          </>
        ) : (
          QUICK.map((each) => (
            <button type="button" onClick={(event) => quick(each, event.currentTarget)}>
              {each.label}
            </button>
          ))
        )}
      </div>
    </form>
  );
}

function NewContact({ wrapUp, number }: { wrapUp: WrapUp; number: string }) {
  const typed = { name: "", phone: number, company: "", email: "", ...wrapUp.call?.newContact };
  return (
    <fieldset class="pairs">
      <legend>Add them to HubSpot with this call</legend>
      {(["name", "phone", "company", "email"] as const).map((field) => (
        <label>
          {NEW_CONTACT[field]}
          <input
            required={field === "name" || field === "phone"}
            inputMode={field === "email" ? "email" : undefined}
            pattern={field === "email" ? "[^ @]+@[^ @]+[.][^ @]+" : undefined}
            maxLength={200}
            autocomplete="off"
            value={typed[field]}
            onInput={(event) =>
              wrapUp.change({ newContact: { ...typed, [field]: event.currentTarget.value } })
            }
          />
        </label>
      ))}
    </fieldset>
  );
}
