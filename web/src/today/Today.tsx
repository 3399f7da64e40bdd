import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { addressOf, nameOf, prepareBrief } from "../call/briefs";
import { Unlogged } from "../call/Unlogged";
import { unlogged } from "../call/wrapUp";
import type { Output } from "../core/runtime";
import { count, day, joined } from "../core/words";
import { Dial } from "../parts/Dial";
import { Icon } from "../parts/Icon";
import { Empty, Failed, Loading, Warnings } from "../parts/States";
import { Title } from "../parts/Title";
import {
  type Entry,
  isLogged,
  loadQueue,
  loggedToday,
  nextAfter,
  queue,
  reloadIfStale,
} from "./queue";
import { Reasons } from "./Reasons";
import { Search } from "./Search";

const PAGE = 50;
const LEFT_OUT: Record<string, string> = {
  do_not_call: "whose contact must not be called",
  no_number: "with no number to call",
  unread: "too far down to be read",
};

export function Today() {
  const today = queue.output;
  const first = nextAfter();
  const calls = unlogged();
  useEffect(() => {
    reloadIfStale();
    addEventListener("focus", reloadIfStale);
    return () => removeEventListener("focus", reloadIfStale);
  }, []);
  useEffect(() => prepareBrief(first?.contact.id), [first?.contact.id]);
  return (
    <div class="page">
      <div class="head">
        <div class="grow">
          <Title text="Today" />
          <p class="quiet subtitle">{today && progress(today)}</p>
        </div>
        <Search />
        <button
          type="button"
          class="square"
          aria-label="Refresh"
          aria-busy={queue.loading.value}
          onClick={loadQueue}
        >
          <Icon name="refresh" />
        </button>
        {first && (
          <a class="button primary" href={addressOf({ contact_id: first.contact.id })}>
            Start calling
            <Icon name="next" />
          </a>
        )}
      </div>
      {calls.length > 0 && (
        <section class="card padded stack tight">
          <h2>Notes that you have not logged</h2>
          <Unlogged calls={calls} />
        </section>
      )}
      <Failed
        title={today ? "The queue below may be out of date" : "Your queue could not be loaded"}
        problem={queue.problem.value}
        retry={loadQueue}
      />
      <Warnings of={queue.answer.value?.warnings} retry={loadQueue} />
      {today && <Queue today={today} />}
      {!today && !queue.problem.value && (
        <div class="card padded">
          <Loading what="Loading your queue" lines={8} />
        </div>
      )}
    </div>
  );
}

function progress(today: Output<"today">): string {
  const done = today.queue.filter(isLogged).length;
  return joined(
    day(today.date, { weekday: "long", month: "long" }),
    `${count(today.queue.length + today.more - done, "person", "people")} to call`,
    loggedToday().length > 0 && `${count(loggedToday().length, "call")} logged`,
  );
}

function Queue({ today }: { today: Output<"today"> }) {
  const shown = useSignal(PAGE);
  const leftOut = Object.entries(today.left_out).map(
    ([cause, records]) => `${count(records, "record")} ${LEFT_OUT[cause]}`,
  );
  return (
    <>
      {today.queue.length ? (
        <ol class="card rows queue" aria-label="People to call">
          {today.queue.slice(0, shown.value).map((entry) => (
            <Row key={entry.contact.id} entry={entry} />
          ))}
        </ol>
      ) : (
        <div class="card">
          <Empty
            icon="check"
            title={today.missing.length ? "Nobody in what could be loaded" : "Nobody to call"}
          >
            <p>
              People join the queue when a task is due, a deal is about to close, or a good seller
              goes quiet.
            </p>
          </Empty>
        </div>
      )}
      <div class="row">
        {today.queue.length > shown.value && (
          <button type="button" onClick={() => (shown.value *= 2)}>
            Show more
          </button>
        )}
        {leftOut.length > 0 && <p class="small quiet">Left out: {leftOut.join("; ")}.</p>}
      </div>
    </>
  );
}

function Row({ entry }: { entry: Entry }) {
  const { contact } = entry;
  return (
    <li class={isLogged(entry) ? "done" : ""}>
      <div class="who">
        <a class="strong covering" href={addressOf({ contact_id: contact.id })}>
          {nameOf(contact)}
        </a>
        <p class="small quiet">{joined(contact.title, contact.company)}</p>
      </div>
      <Reasons of={entry} />
      <div class="when small">
        <span class="quiet figures">{entry.local_time ?? "Local time unknown"}</span>
        {isLogged(entry) ? (
          <span class="tag good">Logged</span>
        ) : entry.in_hours === false ? (
          <span class="tag warn">Out of hours</span>
        ) : (
          entry.contacted_today && <span class="tag">Contacted today</span>
        )}
      </div>
      <Dial number={entry.spaced_number} />
    </li>
  );
}
