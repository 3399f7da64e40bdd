import { useEffect, useMemo } from "preact/hooks";
import { useLocation } from "preact-iso/router";
import { Composer } from "../chat/Composer";
import { Turns } from "../chat/Turns";
import { may } from "../core/me";
import { joined, labelOf } from "../core/words";
import { Dial } from "../parts/Dial";
import { Icon } from "../parts/Icon";
import { OutsideLink } from "../parts/OutsideLink";
import { Empty, Failed, Loading } from "../parts/States";
import { Title } from "../parts/Title";
import { type Entry, loadQueue, nextAfter, queue } from "../today/queue";
import { Search } from "../today/Search";
import { Activity, Brief } from "./Brief";
import {
  addressOf,
  type BriefLoad,
  briefFor,
  type Contact,
  nameOf,
  notesInAddress,
  prepareBrief,
  type Who,
  whoIn,
} from "./briefs";
import { WrapUpPanel } from "./WrapUpPanel";

export function Call() {
  useLocation();
  const who = whoIn(location.search);
  return who ? <OneCall key={addressOf(who)} who={who} /> : <NoCall />;
}

function prepareQueue(): void {
  if (may("today") && !queue.output && !queue.loading.value) loadQueue();
}

function NoCall() {
  useEffect(prepareQueue, []);
  const next = nextAfter();
  return (
    <div class="page">
      <div class="head">
        <div class="grow">
          <Title text="Call" />
        </div>
        <Search />
      </div>
      <div class="card">
        <Empty icon="phone" title="No call is open">
          <p>Find a contact, or take the next in your queue.</p>
          {next && <Next entry={next} primary />}
        </Empty>
      </div>
    </div>
  );
}

function OneCall({ who }: { who: Who }) {
  const load = useMemo(() => briefFor(who), []);
  const { contact } = load;
  const briefing = load.briefing.value;
  const entry = queue.output?.queue.find(
    (each) => each.contact.id === (contact?.id ?? who.contact_id),
  );
  const next = nextAfter(contact?.id ?? who.contact_id);
  const known = contact ?? entry?.contact;
  const name = known ? nameOf(known) : (who.phone ?? who.query ?? "Call");
  useEffect(() => scrollTo(0, 0), []);
  // Only after this brief's facts, which would otherwise wait their turn at HubSpot.
  useEffect(() => void (briefing && prepareQueue()), [!briefing]);
  useEffect(
    () => prepareBrief(briefing ? next?.contact.id : undefined),
    [!briefing, next?.contact.id],
  );
  return (
    <div class="page wide">
      <div class="head named">
        <div class="grow">
          <Title text={name} tab="Call" />
          <p class="quiet subtitle">
            {joined(known?.title, briefing?.brief?.company?.name || known?.company)}
          </p>
        </div>
        {next && <Next entry={next} />}
      </div>
      <div class="call">
        <div class="stack">
          {contact && <ContactDetails contact={contact} load={load} entry={entry} />}
          <Failed
            title={briefing ? "The brief is not complete" : "The contact could not be looked up"}
            problem={load.problem.value}
            retry={load.load}
          />
          {briefing?.brief && <Brief load={load} brief={briefing.brief} entry={entry} />}
          {briefing && !contact && <Matches who={who} contacts={briefing.contacts} />}
          {!briefing && !load.problem.value && (
            <div class="card padded">
              <Loading what="Looking up the contact" lines={7} />
            </div>
          )}
        </div>
        <div class="stack doing">
          {may("wrap_up") && (
            <WrapUpPanel who={who} name={name} load={load} next={next}>
              {next && <Next entry={next} primary />}
            </WrapUpPanel>
          )}
          {contact && may("chat") && (
            <section class="card padded stack">
              <h2>Ask about this contact</h2>
              <Turns thread={load.questions} />
              <Composer
                thread={load.questions}
                keptAs={`question/${contact.id}`}
                label="Follow-up question"
                waiting={!load.answer.value}
              />
            </section>
          )}
        </div>
        {briefing?.brief && <Activity brief={briefing.brief} />}
      </div>
    </div>
  );
}

function Next({ entry, primary }: { entry: Entry; primary?: boolean }) {
  return (
    <a
      class={`button ${primary ? "primary" : ""}`}
      href={addressOf({ contact_id: entry.contact.id })}
    >
      <span class="clipped">
        {primary ? "Next call" : "Next"}: {nameOf(entry.contact)}
      </span>
      <Icon name="next" />
    </a>
  );
}

function ContactDetails({
  contact,
  load,
  entry,
}: {
  contact: Contact;
  load: BriefLoad;
  entry?: Entry;
}) {
  const brief = load.briefing.value?.brief;
  return (
    <>
      {brief?.cautions.map((caution) => (
        <p class={`note strong ${contact.do_not_call ? "bad" : "warn"}`}>
          <Icon name="warning" />
          {caution}
        </p>
      ))}
      <section class="card padded stack tight" aria-label="How to reach them">
        <div class="row">
          {Object.entries(brief?.to_dial ?? {}).map(([field, number], index) => (
            <Dial
              number={number}
              label={field === "phone" ? "" : labelOf(field)}
              primary={index === 0}
            />
          ))}
          <span class="quiet figures">
            {brief?.local_time ? `Their time: ${brief.local_time}` : "Local time unknown"}
          </span>
          {entry?.in_hours === false && <span class="tag warn">Out of hours</span>}
        </div>
        <div class="row small">
          {contact.email && <span class="quiet">{contact.email}</span>}
          {contact.url && <OutsideLink href={contact.url}>Open in HubSpot</OutsideLink>}
        </div>
      </section>
    </>
  );
}

function Matches({ who, contacts }: { who: Who; contacts: Contact[] }) {
  if (!contacts.length) {
    return (
      <div class="card">
        <Empty icon="search" title="HubSpot has no such contact">
          <p>
            Check the spelling, or try their email or their number with its country code. Your notes
            go with you.
          </p>
          <Search notes={notesInAddress()} />
        </Empty>
      </div>
    );
  }
  return (
    <section class="card">
      <h2 class="padded">{contacts.length} contacts match. Which one?</h2>
      <ul class="rows">
        {contacts.map((contact) => (
          <li>
            <a
              class="strong covering"
              href={addressOf({ ...who, contact_id: contact.id }, notesInAddress())}
            >
              {nameOf(contact)}
            </a>{" "}
            {contact.do_not_call && <span class="tag bad">Do not call</span>}
            <p class="small quiet">
              {joined(
                contact.title,
                contact.company,
                contact.phone || contact.mobile,
                contact.email,
              )}
            </p>
          </li>
        ))}
      </ul>
    </section>
  );
}
