import { useEffect } from "preact/hooks";
import { count, labelOf } from "../core/words";
import { Icon } from "../parts/Icon";
import { loadMarkdown, Markdown } from "../parts/Markdown";
import { OutsideLink } from "../parts/OutsideLink";
import { Failed, Loading, Warnings } from "../parts/States";
import { Thumbs } from "../parts/Thumbs";
import type { Thread, Turn } from "./thread";

const CUT_SHORT: Record<string, string> = {
  max_tokens: "The answer reached its length limit.",
  max_turns: "The assistant used all its steps before it finished.",
  deadline: "The assistant ran out of time before it finished.",
  stopped: "You stopped this answer.",
};

export function Turns({ thread }: { thread: Thread }) {
  useEffect(loadMarkdown, []);
  const turns = thread.turns.value;
  const answering = thread.answering.value !== null;
  return (
    <div class="turns" role="log" aria-label="Conversation" aria-busy={answering}>
      {turns.map((turn) => (
        <Exchange turn={turn} answering={answering && turn === turns.at(-1)} />
      ))}
    </div>
  );
}

function Exchange({ turn, answering }: { turn: Turn; answering: boolean }) {
  return (
    <>
      <p class="asked typed">
        <span class="unseen">You: </span>
        {turn.prompt}
      </p>
      <div class="answer stack tight">
        {turn.tools.length > 0 && (
          <ul class="row" aria-label="Tools used">
            {turn.tools.map((tool) => (
              <li class={`tag ${tool.failed ? "bad" : ""}`}>
                <Icon name={tool.failed ? "warning" : "search"} />
                {labelOf(tool.name)}
                {tool.failed && " failed"}
              </li>
            ))}
          </ul>
        )}
        {turn.text ? (
          <Markdown text={turn.text} />
        ) : (
          answering && <Loading what="Answering" lines={2} />
        )}
        <Warnings of={(turn.warnings ?? []).concat(CUT_SHORT[turn.stop_reason] ?? [])} />
        <Failed title="No answer. Send it again." problem={turn.problem ?? null} />
        {turn.sources.length > 0 && (
          <details class="small" open={turn.sources.length <= 4}>
            <summary class="quiet">{count(turn.sources.length, "source")}</summary>
            <ul class="points">
              {turn.sources.map((source) => (
                <li>
                  <OutsideLink href={source.url}>{source.title}</OutsideLink>
                </li>
              ))}
            </ul>
          </details>
        )}
        {turn.request_id && <Thumbs requestId={turn.request_id} of="this answer" />}
      </div>
    </>
  );
}
