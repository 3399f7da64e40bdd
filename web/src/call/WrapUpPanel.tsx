// The three steps after a call: notes, the draft, and what was logged.
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Answer } from "../core/runtime";
import { count, joined, spelt } from "../core/words";
import { Icon } from "../parts/Icon";
import { OutsideLink } from "../parts/OutsideLink";
import { Warnings } from "../parts/States";
import type { Entry } from "../today/queue";
import { type Briefing, type Contact, prepareBrief, type Who } from "./briefs";
import { changeName } from "./Changes";
import { DraftForm } from "./DraftForm";
import { Notes } from "./Notes";
import { WrapUp } from "./wrapUp";

interface Props {
  who: Who;
  name: string;
  contact?: Contact;
  status?: Briefing["status"];
  next?: Entry;
  /** What to offer once the call is logged. */
  children: ComponentChildren;
}

export function WrapUpPanel({ who, name, contact, status, next, children }: Props) {
  // Notes can be typed, and even logged, before the brief says who this is.
  const { contact_id: chosen, ...asked } = who;
  const early = useMemo(() => new WrapUp(asked), []);
  const contact_id = contact?.id ?? chosen;
  // The number stays with the id, since "wrong number" is about the one that was dialled.
  const dialled = who.phone ? { phone: who.phone } : {};
  const known = useMemo(() => contact_id && new WrapUp({ ...dialled, contact_id }), [contact_id]);
  const wrapUp = known && !early.busy ? known : early;
  wrapUp.name = name;
  useLayoutEffect(() => wrapUp.adopt(early), [wrapUp]);

  const logged = wrapUp.logged.value;
  const preview = wrapUp.call?.preview;
  const step = logged ? "Logged" : preview ? "Check and log" : "Notes";
  const panel = useRef<HTMLElement>(null);
  const lastStep = useRef(step);
  useEffect(() => {
    if (step === lastStep.current) return;
    lastStep.current = step;
    prepareBrief(next?.contact.id); // again, in case the call outlasted it
    panel.current
      ?.querySelector<HTMLElement>(logged ? ".primary" : preview ? "h2" : "textarea")
      ?.focus();
  }, [step]);

  return (
    <section class="card padded stack" ref={panel}>
      <h2 tabIndex={-1}>{step}</h2>
      {logged ? (
        <Logged answer={logged}>
          {children || (
            <a class="button primary" href="/">
              Back to Today
            </a>
          )}
          <button type="button" class="plain" onClick={() => (wrapUp.logged.value = null)}>
            Log another call
          </button>
        </Logged>
      ) : preview?.output.draft ? (
        <DraftForm wrapUp={wrapUp} preview={preview} draft={preview.output.draft} />
      ) : (
        <Notes
          wrapUp={wrapUp}
          newNumber={status === "not_found" && !who.contact_id ? (who.phone ?? "") : undefined}
        />
      )}
    </section>
  );
}

function Logged({ answer, children }: { answer: Answer<"wrap_up">; children: ComponentChildren }) {
  const { draft } = answer.output;
  if (!draft) return null;
  const { outcome, tasks, title } = draft.call;
  return (
    <>
      <div class="note good" role="status">
        <Icon name="check" />
        <div>
          <p class="strong">The call is in HubSpot</p>
          <p>{joined(title, spelt(outcome), tasks.length > 0 && count(tasks.length, "task"))}</p>
        </div>
      </div>
      <Warnings of={answer.warnings} />
      <ul class="stack tight">
        {draft.changes
          .filter((change) => change.apply)
          .map((change) => (
            <li>
              <span class={`tag ${change.result === "applied" ? "good" : "bad"}`}>
                {change.result === "applied" ? "Changed" : "Not changed"}
              </span>{" "}
              {changeName(change)}: {change.new || "blank"} {change.currency}
            </li>
          ))}
        <li class="small">
          {draft.contact.url && <OutsideLink href={draft.contact.url}>Open in HubSpot</OutsideLink>}
        </li>
      </ul>
      <div class="row">{children}</div>
    </>
  );
}
