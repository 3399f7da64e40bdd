// Who is signed in, and what the runtime lets them do. It is kept, so that a reload need not wait.
import { effect } from "@preact/signals";
import { Kept } from "./kept";
import { Query } from "./query";
import type { Name, Output } from "./runtime";

export const meQuery = new Query("me");
export const me = new Kept<Output<"me">>("me");

effect(() => {
  const latest = meQuery.output;
  if (latest) queueMicrotask(() => (me.value = latest));
});

export function may(workflow: Name): boolean {
  return me.value?.workflows.includes(workflow) ?? false;
}
