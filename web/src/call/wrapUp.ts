// One call's notes on their way into HubSpot. Each step is kept in the browser until it is logged.
import { signal } from "@preact/signals";
import { Kept } from "../core/kept";
import { asProblem, Problem } from "../core/problem";
import { type Answer, type Input, type Output, run } from "../core/runtime";
import { markLogged } from "../today/queue";
import { forgetBriefs, type Who } from "./briefs";

export type Draft = NonNullable<Output<"wrap_up">["draft"]>;
export type Outcome = Draft["call"]["outcome"];
export type Edits = NonNullable<Input<"wrap_up">["edits"]>;

export interface CallNotes {
  /** Where the notes are kept. The address names it, so they follow a tab and not a contact. */
  notesId: string;
  who: Who;
  name: string;
  /** The runtime logs one call for each id, however often it is previewed or confirmed. */
  callId: string;
  calledAt: string;
  notes: string;
  newContact?: { name: string; phone: string; company: string; email: string };
  preview?: Answer<"wrap_up">;
  edits?: Edits;
  /** A confirmation was sent, so the draft may be in HubSpot and must no longer change. */
  sent?: boolean;
}

const KEPT = "call/";
const CHANGED_MEANWHILE = new Problem(
  "invalid_input",
  "This was changed in another tab. Check it, and try again.",
);

// By id, since the rep can leave a call and open it again while a request is under way.
const working = signal<string[]>([]);

/** Latest first. */
export function unlogged(): CallNotes[] {
  const calls = Kept.startingWith<CallNotes>(KEPT).flatMap((kept) => kept.value ?? []);
  return calls.sort((a, b) => b.calledAt.localeCompare(a.calledAt));
}

export class WrapUp {
  readonly problem = signal<Problem | null>(null);
  readonly logged = signal<Answer<"wrap_up"> | null>(null);
  private readonly kept: Kept<CallNotes>;

  /** Whom the screen shows, which can change while the notes are typed. */
  shown: Pick<CallNotes, "who" | "name"> = { who: {}, name: "" };

  constructor(readonly notesId: string) {
    this.kept = new Kept(KEPT + notesId);
  }

  get busy(): boolean {
    return working.value.includes(this.notesId);
  }

  get call(): CallNotes | null {
    return this.kept.value;
  }

  change(changes: Partial<CallNotes>): void {
    const fresh = { callId: crypto.randomUUID(), calledAt: new Date().toISOString(), notes: "" };
    const call = { notesId: this.notesId, ...fresh, ...this.call, ...this.shown, ...changes };
    this.kept.value =
      call.notes || (call.newContact && Object.values(call.newContact).some(Boolean)) ? call : null;
  }

  edit(edits: Edits): void {
    this.change({ edits: { ...this.call?.edits, ...edits } });
  }

  discard(): void {
    this.kept.value = this.problem.value = null;
  }

  /** With an outcome, no model is asked, and the notes are the summary. */
  preview = (outcome?: Outcome): Promise<void> =>
    this.step(async (call) => {
      const { notes, callId: call_id, calledAt: called_at } = call;
      const preview = await run("wrap_up", {
        ...contactOf({ ...call, ...this.shown }),
        notes,
        outcome,
        call_id,
        called_at,
      });
      if (this.call?.callId !== call_id || this.call.notes !== notes) throw CHANGED_MEANWHILE;
      if (!preview.output.draft) {
        throw new Problem("invalid_input", "Choose the contact first. Your notes are kept.");
      }
      if (preview.output.status === "preview") {
        return this.change({ preview, edits: undefined, sent: preview.output.confirmed });
      }
      // Another tab has logged this call. What is typed here is kept, as a call of its own.
      this.change({ callId: crypto.randomUUID() });
      throw new Problem(
        "invalid_input",
        "This call is logged already. Write it up again to log these notes too.",
      );
    });

  log = (): Promise<void> =>
    this.step(async ({ preview, edits, callId }) => {
      const draft = preview?.output.draft;
      if (!draft) return;
      if (edits) {
        const edited = await run("wrap_up", { edit: draft.id, edits });
        const warnings = edited.warnings.filter((warning) => !preview.warnings.includes(warning));
        if (JSON.stringify(this.call?.edits) !== JSON.stringify(edits)) throw CHANGED_MEANWHILE;
        const output = { ...preview.output, draft: edited.output.draft };
        this.change({ preview: { ...preview, output, warnings }, edits: undefined });
        if (warnings.length) return; // so that the rep sees them before anything is written
      }
      this.change({ sent: true });
      await this.write(draft.id);
      if (this.call?.callId === callId) this.discard();
    });

  /** Log the rest of an earlier draft that failed partway. These notes may be of that same call. */
  logEarlier = (draft: Draft, isSameCall: boolean): Promise<void> =>
    this.step(async () => {
      await this.write(draft.id);
      if (isSameCall) this.discard();
      else this.change({ preview: undefined, edits: undefined });
    });

  private async write(draftId: string): Promise<void> {
    try {
      this.logged.value = await run("wrap_up", { confirm: draftId });
    } catch (error) {
      // The runtime refused the draft, which may have expired. It is safe to preview it again.
      if (asProblem(error).code === "invalid_input") this.change({ sent: false });
      throw error;
    }
    for (const contact of this.logged.value.output.contacts) {
      markLogged(contact.id);
      forgetBriefs(contact);
    }
  }

  /** One at a time, so the second half of a double click does nothing. */
  private async step(work: (call: CallNotes) => Promise<void>): Promise<void> {
    if (this.busy || !this.call) return;
    working.value = [...working.value, this.notesId];
    this.problem.value = null;
    await work(this.call).catch((error) => {
      this.problem.value = asProblem(error);
    });
    working.value = working.value.filter((notesId) => notesId !== this.notesId);
  }
}

function contactOf({ who, newContact }: CallNotes): Input<"wrap_up"> {
  if (!newContact || who.contact_id) return who;
  const { phone, ...new_contact } = newContact;
  return { phone, new_contact };
}
