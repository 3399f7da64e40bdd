// How a part of a screen looks while it loads, when it is empty, and when it fails.
import type { ComponentChildren } from "preact";
import type { Problem } from "../core/problem";
import { Icon, type IconName } from "./Icon";

export function Loading({ what, lines = 3 }: { what: string; lines?: number }) {
  return (
    <div class="loading" role="status">
      <span class="unseen">{what}</span>
      {Array.from({ length: lines }, () => (
        <i />
      ))}
    </div>
  );
}

export function Empty(props: { icon: IconName; title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <Icon name={props.icon} />
      <p class="strong">{props.title}</p>
      {props.children}
    </div>
  );
}

export function Failed(props: { title: string; problem: Problem | null; retry?: () => void }) {
  const { title, problem, retry } = props;
  if (!problem) return null;
  return (
    <div class="note bad" role="alert">
      <Icon name="warning" />
      <div>
        <p class="strong">{title}</p>
        <p>{problem.message}</p>
        {problem.requestId && <p class="small">Request {problem.requestId}</p>}
      </div>
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}

/** What went wrong in an answer that came all the same. */
export function Warnings({ of, retry }: { of: string[] | undefined; retry?: () => void }) {
  if (!of?.length) return null;
  return (
    <div class="note warn" role="status">
      <Icon name="warning" />
      <div>
        {of.map((warning) => (
          <p>{warning}</p>
        ))}
      </div>
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}
