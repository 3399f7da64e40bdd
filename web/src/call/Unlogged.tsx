import { joined, moment } from "../core/words";
import { addressOf } from "./briefs";
import type { CallNotes } from "./wrapUp";

export function Unlogged({ calls }: { calls: CallNotes[] }) {
  return (
    <ul class="stack tight">
      {calls.map((call) => (
        <li class="clipped">
          <a href={addressOf(call.who, call.notesId)}>{call.name}</a>{" "}
          <span class="small quiet">{joined(moment(call.calledAt), call.notes.slice(0, 200))}</span>
        </li>
      ))}
    </ul>
  );
}
