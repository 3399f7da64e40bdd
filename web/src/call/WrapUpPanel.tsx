// The three steps after a call: notes, the draft, and what was logged.
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { useLocation } from "preact-iso/router";
import type { Answer } from "../core/runtime";
import { count, joined, labelOf } from "../core/words";
import { Icon } from "../parts/Icon";
import { OutsideLink } from "../parts/OutsideLink";
import { Warnings } from "../parts/States";
import type { Entry } from "../today/queue";
import { addressOf, type BriefLoad, notesInAddress, prepareBrief, type Who } from "./briefs";
import { changeName } from "./Changes";
import { DraftForm } from "./DraftForm";
import { Notes } from "./Notes";
import { Unlogged } from "./Unlogged";
import { unlogged, WrapUp } from "./wrapUp";

interface Props {
  who: Who;
  name: string;
  load: BriefLoad;
  next?: Entry;
  /** What to offer once the call is logged. */
  children: ComponentChildren;
}

export function WrapUpPanel({ who, name, load, next, children }: Props) {
  const { route } = useLocation();
  const contact_id = load.contact?.id ?? who.contact_id;
  const theirs = unlogged().filter((call) => contact_id && call.who.contact_id === contact_id);
  const unused = useMemo(() => crypto.randomUUID(), []);
  const notesId = notesIdFor(contact_id) ?? theirs[0]?.notesId ?? unused;
  const wrapUp = useMemo(() => new WrapUp(notesId), [notesId]);
  // The number stays with the id, since "wrong number" is about the one that was dialled.
  const dialled = who.phone ? { phone: who.phone } : {};
  wrapUp.shown = { who: contact_id ? { ...dialled, contact_id } : who, name };
  useLayoutEffect(() => {
    if (!wrapUp.call) return;
    if (load.briefing.value) wrapUp.change({}); // to list them under this contact
    route(addressOf(who, notesId), true);
  }, [wrapUp, !wrapUp.call, contact_id, name]);
  const others = theirs.filter((call) => call.notesId !== notesId);

  const logged = wrapUp.logged.value;
  const preview = wrapUp.call?.preview;
  const step = logged ? "Logged" : preview ? "Check and log" : "Notes";
  const panel = useRef<HTMLElement>(null);
  const lastStep = useRef(step);
  useEffect(() => {
    if (step === lastStep.current) return;
    lastStep.current = step;
    const written = logged?.output.draft;
    if (written && (!load.contact || written.changes.some((change) => change.result)))
      load.reloadAs(written.contact);
    prepareBrief(next?.contact.id); // again, in case the call outlasted it
    panel.current
      ?.querySelector<HTMLElement>(logged ? ".primary" : preview ? "h2" : "textarea")
      ?.focus();
  }, [step]);

  return (
    <section class="card padded stack" ref={panel}>
      <div class="row between">
        <h2 tabIndex={-1}>{step}</h2>
        {wrapUp.call && contact_id && (
          <button
            type="button"
            class="plain inline"
            onClick={() => route(addressOf(who, crypto.randomUUID()))}
          >
            Start another call
          </button>
        )}
      </div>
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
          newNumber={
            load.briefing.value?.status === "not_found" && !who.contact_id
              ? (who.phone ?? "")
              : undefined
          }
        />
      )}
      {others.length > 0 && (
        <div>
          <h3>Other calls that you have not logged</h3>
          <Unlogged calls={others} />
        </div>
      )}
    </section>
  );
}

/** Notes can move to another contact, by a search or by Back. A draft is about one, and cannot. */
function notesIdFor(contactId?: string): string | null {
  const notesId = notesInAddress();
  const drafted = unlogged().find((call) => call.notesId === notesId)?.preview?.output.draft
    ?.contact.id;
  return drafted && contactId && drafted !== contactId ? null : notesId;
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
          <p>{joined(title, labelOf(outcome), tasks.length > 0 && count(tasks.length, "task"))}</p>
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
