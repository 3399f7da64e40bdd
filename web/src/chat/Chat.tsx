import { useSignal, useSignalEffect } from "@preact/signals";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { useLocation } from "preact-iso/router";
import { Kept } from "../core/kept";
import { me } from "../core/me";
import { Query } from "../core/query";
import { joined, labelOf, moment } from "../core/words";
import { Icon } from "../parts/Icon";
import { Empty, Failed, Loading } from "../parts/States";
import { Title } from "../parts/Title";
import { Composer } from "./Composer";
import { Turns } from "./Turns";
import { Thread } from "./thread";

const conversations = new Query("conversations");
const opened = new Map<string, Thread>();

export function Chat() {
  const id = useLocation().path.split("/")[2];
  const listShown = useSignal(false); // on a phone, where it takes the conversation's place
  useEffect(() => void conversations.load({}), []);
  useEffect(() => {
    listShown.value = false;
  }, [id]);
  // A new conversation keeps its thread when its first answer gives it an address.
  const thread = useMemo(() => opened.get(id ?? "") ?? new Thread("ask", id), [id]);
  return (
    <div class={`page wide chat ${listShown.value ? "listing" : ""}`}>
      <div class="head">
        <div class="grow">
          <Title text="Chat" />
        </div>
        <button
          type="button"
          class="narrow"
          aria-expanded={listShown.value}
          onClick={() => (listShown.value = !listShown.value)}
        >
          Earlier
        </button>
        <a class="button" href="/chat">
          <Icon name="plus" />
          New chat
        </a>
      </div>
      <Earlier current={id} />
      <Conversation key={thread.id} thread={thread} isNew={!id} />
    </div>
  );
}

function Earlier({ current }: { current?: string }) {
  const listed = conversations.output?.conversations;
  const problem = conversations.problem.value;
  return (
    <nav class="earlier" aria-label="Earlier conversations">
      <Failed
        title="The list could not be loaded"
        problem={problem}
        retry={() => conversations.load({})}
      />
      {!listed && !problem && <Loading what="Loading your conversations" />}
      {listed?.length === 0 && <p class="small quiet">Your conversations will be listed here.</p>}
      {listed?.map((each) => (
        <a href={`/chat/${each.id}`} aria-current={each.id === current ? "page" : undefined}>
          <span class="clipped">{each.title}</span>
          <span class="small quiet clipped">{joined(labelOf(each.persona), moment(each.at))}</span>
        </a>
      ))}
    </nav>
  );
}

function Conversation({ thread, isNew }: { thread: Thread; isNew: boolean }) {
  const { route } = useLocation();
  const history = useMemo(() => new Query("conversation"), []);
  const isReady = isNew || opened.has(thread.id);
  const isEmpty = isNew && !thread.turns.value.length;
  const keptAs = `question/${isNew ? "new" : thread.id}`;
  const section = useRef<HTMLElement>(null);
  const personas = me.value?.personas ?? [];
  const persona = thread.persona.value ?? personas[0] ?? "";

  async function loadHistory() {
    await history.load({ id: thread.id });
    if (!history.output) return;
    opened.set(thread.id, thread);
    thread.turns.value = history.output.exchanges;
    thread.persona.value = history.output.persona;
  }

  function onEnd() {
    conversations.load({});
    if (!isNew || !thread.turns.value.at(-1)?.request_id) return;
    opened.set(thread.id, thread);
    if (!section.current) return; // the rep has gone elsewhere
    const typed = new Kept<string>(keptAs);
    [new Kept<string>(`question/${thread.id}`).value, typed.value] = [typed.value, null];
    route(`/chat/${thread.id}`, true);
  }

  useEffect(() => void (isReady || loadHistory()), []);
  useFollowing(thread);
  return (
    <section class="card conversation" aria-label="This conversation" ref={section}>
      <div class="row persona">
        {isNew && !thread.answering.value && personas.length > 1 ? (
          <label class="row">
            Assistant
            <select
              value={persona}
              onChange={(event) => (thread.persona.value = event.currentTarget.value)}
            >
              {personas.map((name) => (
                <option value={name}>{labelOf(name)}</option>
              ))}
            </select>
          </label>
        ) : (
          <h2>{isReady ? labelOf(persona) : "Conversation"}</h2>
        )}
      </div>
      <div class="padded grow">
        {isEmpty && (
          <Empty icon="chat" title="What do you need?">
            <p>Each answer shows the tools that were used, and its sources.</p>
          </Empty>
        )}
        {history.loading.value && <Loading what="Loading the conversation" lines={5} />}
        <Failed
          title="This conversation could not be opened"
          problem={history.problem.value}
          retry={loadHistory}
        />
        {history.output?.more && <p class="small quiet">Older messages are not shown.</p>}
        <Turns thread={thread} />
      </div>
      <Composer thread={thread} keptAs={keptAs} label="Message" waiting={!isReady} onEnd={onEnd} />
    </section>
  );
}

/** Keep the end of the conversation in view, unless the rep has scrolled up to read. */
function useFollowing(thread: Thread): void {
  const seen = useMemo(() => ({ turns: 0 }), []);
  useSignalEffect(() => {
    const turns = thread.turns.value.length;
    const page = document.documentElement;
    const nearEnd = page.scrollHeight - scrollY - innerHeight < 240;
    if (turns > seen.turns || (turns && nearEnd))
      requestAnimationFrame(() => scrollTo(0, page.scrollHeight));
    seen.turns = turns;
  });
}
