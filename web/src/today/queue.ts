// The rep's queue, and how far through it they are.
import { Kept } from "../core/kept";
import { Query } from "../core/query";
import type { Output } from "../core/runtime";

export type Entry = Output<"today">["queue"][number];

const MOST = 500; // that the runtime gives, and it reads them all whatever the limit
const FRESH_MS = 120_000;

export const queue = new Query("today");

let loadedAt = 0;

export function loadQueue(): void {
  loadedAt = Date.now();
  queue.load({ limit: MOST });
}

export function reloadIfStale(): void {
  if (Date.now() > loadedAt + FRESH_MS || queue.problem.peek()) loadQueue();
}

// HubSpot's search is slow to show a logged call, and a task stays due until it is done.
const logged = new Kept<{ day: string; ids: string[] }>("logged");

export function loggedToday(): string[] {
  return logged.value?.day === new Date().toDateString() ? logged.value.ids : [];
}

export function isLogged(entry: Entry): boolean {
  return loggedToday().includes(entry.contact.id);
}

export function markLogged(contactId: string): void {
  logged.value = { day: new Date().toDateString(), ids: [...loggedToday(), contactId] };
  loadedAt = 0;
}

/** From the top, for someone who is not in the queue. */
export function nextAfter(contactId?: string): Entry | undefined {
  const entries = queue.output?.queue ?? [];
  const later = entries.slice(entries.findIndex((each) => each.contact.id === contactId) + 1);
  return later.find((each) => !isLogged(each));
}
