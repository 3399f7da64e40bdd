// Briefs, which may be loaded before the rep opens them.
import { signal } from "@preact/signals";
import { Thread } from "../chat/thread";
import { may } from "../core/me";
import { asProblem, type Problem } from "../core/problem";
import { type Answer, type Output, run } from "../core/runtime";
import type { Event } from "../workflows";

export type Briefing = Output<"dialler">;
export type Contact = Briefing["contacts"][number];
export type Who = { phone?: string; query?: string; contact_id?: string };

const FRESH_MS = 15 * 60_000;

export class BriefLoad {
  readonly briefing = signal<Briefing | null>(null); // the facts, then each of the model's lines
  readonly answer = signal<Answer<"dialler"> | null>(null);
  readonly problem = signal<Problem | null>(null);
  readonly questions = new Thread("chat");
  readonly startedAt = Date.now();

  constructor(private who: Who) {
    this.load();
  }

  get contact(): Contact | undefined {
    const briefing = this.briefing.value;
    return briefing?.status === "found" ? briefing.contacts[0] : undefined;
  }

  load = async (): Promise<void> => {
    this.answer.value = this.problem.value = null;
    try {
      const answer = await run("dialler", this.who, {
        conversation: this.questions.id,
        onEvent: this.see,
      });
      this.briefing.value = answer.output;
      this.answer.value = answer;
    } catch (error) {
      this.problem.value = asProblem(error);
    }
  };

  /** After a call has changed the records. A new contact has no other way to be found yet. */
  reloadAs({ id }: Contact): void {
    this.who = { contact_id: id };
    this.load();
  }

  private see = (event: Event): void => {
    const briefing = this.briefing.value;
    if (event.type === "facts") this.briefing.value = event.output;
    if (event.type === "words" && briefing?.brief) {
      this.briefing.value = { ...briefing, brief: { ...briefing.brief, ...event } };
    }
  };
}

const loads = new Map<string, BriefLoad>();

export function briefFor(who: Who): BriefLoad {
  for (const [address, load] of loads) {
    const foundNobody = load.answer.peek()?.output.status === "not_found";
    if (Date.now() > load.startedAt + FRESH_MS || load.problem.peek() || foundNobody)
      loads.delete(address);
  }
  const load = loads.get(addressOf(who)) ?? new BriefLoad(who);
  loads.set(addressOf(who), load);
  return load;
}

export function prepareBrief(contactId: string | undefined): void {
  if (contactId && may("dialler")) briefFor({ contact_id: contactId });
}

/** After a call is logged: those of the contact and their colleagues are out of date. */
export function forgetBriefs({ id, company }: Contact): void {
  for (const [address, { contact }] of loads) {
    if (!contact || contact.id === id || (company && contact.company === company))
      loads.delete(address);
  }
}

/** `notes` is the id of the notes to show there. */
export function addressOf(who: Who, notes?: string | null): string {
  return `/brief?${new URLSearchParams(notes ? { ...who, notes } : who)}`;
}

export function notesInAddress(): string | null {
  return new URLSearchParams(location.search).get("notes");
}

export function whoIn(search: string): Who | null {
  const parameters = new URLSearchParams(search);
  const who: Who = {};
  for (const name of ["phone", "query", "contact_id"] as const) {
    // A phone system may leave the + unescaped, and then it reads as a space.
    const value = parameters
      .get(name)
      ?.replace(/^ (?=\d)/, "+")
      .trim();
    if (value) who[name] = value;
  }
  return Object.keys(who).length ? who : null;
}

export function nameOf(contact: Contact): string {
  return contact.name || contact.email || `Contact ${contact.id}`;
}
