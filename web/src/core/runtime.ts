// Running a workflow on AgentCore, straight from the browser.
import { EventSourceParserStream } from "eventsource-parser/stream";
import type { Event, Failure, Success, Workflows } from "../workflows";
import { token } from "./auth";
import { config } from "./config";
import { Kept } from "./kept";
import { asProblem, Problem } from "./problem";
import { labelOf } from "./words";

// A session keeps the version that it began on, so a page that stays open must move on.
const SESSION_MINUTES = 30;
// AgentCore answers 409 while a session starts, and 429 under load. Neither ran the request.
const RETRY_MS = [200, 500, 1000, 2000, 4000];

export type Name = keyof Workflows;
export type Input<W extends Name> = Workflows[W]["input"];
export type Output<W extends Name> = Workflows[W]["output"];

export type Answer<W extends Name> = Answered<Output<W>>;

interface Answered<Out> {
  output: Out;
  warnings: string[];
  requestId: string;
  stopReason: string;
}

export interface Options {
  conversation?: string;
  persona?: string;
  onEvent?: (event: Event) => void;
  signal?: AbortSignal;
}

// Each session is a machine that must start, so tabs and reloads share one.
const runtimeSession = new Kept<{ id: string; version: string; endsAt: number }>("session");

/** Throws a Problem. */
export async function run<W extends Name>(
  workflow: W,
  input: Input<W>,
  { conversation, persona, onEvent, signal }: Options = {},
): Promise<Answer<W>> {
  const time_zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const body = JSON.stringify({ workflow, input, conversation, persona, time_zone, stream: true });
  const reply = await send(body, signal)
    .then((response) => read(response, onEvent))
    .catch((error) => Promise.reject(asProblem(error)));
  if (!reply.ok) {
    const message = reply.error.message.replace(
      /\binput\.(?:\w+\.)*(\w+):/g,
      (_, field) => `${labelOf(field)}:`,
    );
    throw new Problem(reply.error.code, message, reply.request_id);
  }
  return {
    output: reply.output as Output<W>,
    warnings: (reply.warnings ?? []).map((warning) => warning.message),
    requestId: reply.request_id,
    stopReason: reply.stop_reason,
  };
}

async function send(body: string, signal?: AbortSignal): Promise<Response> {
  const bearer = await token();
  let response = await post(body, bearer, signal);
  if (response.status === 401 || response.status === 403) {
    response = await post(body, await token(bearer), signal);
  }
  for (const wait of RETRY_MS) {
    if (response.status !== 409 && response.status !== 429) break;
    await new Promise((resolve) => setTimeout(resolve, wait));
    response = await post(body, await token(), signal);
  }
  if (response.ok) return response;
  runtimeSession.value = null; // it may be the session that is broken
  const said = await response.json().catch(() => null);
  throw new Problem("unavailable", `AgentCore answered ${response.status}. ${said?.message ?? ""}`);
}

function sessionId(): string {
  const { version } = config;
  let session = runtimeSession.value;
  if (session?.version !== version || Date.now() > session.endsAt) {
    session = { id: crypto.randomUUID(), version, endsAt: Date.now() + SESSION_MINUTES * 60_000 };
    runtimeSession.value = session;
  }
  return session.id;
}

function post(body: string, bearer: string, signal?: AbortSignal): Promise<Response> {
  const runtime = `${config.endpoint}/runtimes/${encodeURIComponent(config.runtimeArn)}`;
  return fetch(`${runtime}/invocations?qualifier=${config.qualifier}`, {
    method: "POST",
    headers: {
      Authorization: `Bearer ${bearer}`,
      "Content-Type": "application/json",
      "X-Amzn-Bedrock-AgentCore-Runtime-Session-Id": sessionId(),
    },
    body,
    signal,
  });
}

async function read(response: Response, onEvent: Options["onEvent"]): Promise<Success | Failure> {
  // A payload that the runtime cannot read is refused without a stream.
  if (!response.body || !response.headers.get("Content-Type")?.includes("event-stream")) {
    return response.json();
  }
  const messages = response.body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())
    .getReader();
  for (let next = await messages.read(); !next.done; next = await messages.read()) {
    const event = JSON.parse(next.value.data);
    if (event.type === "reply") return event;
    onEvent?.(event);
  }
  throw new Problem("offline", "The connection dropped before the answer was complete.");
}
