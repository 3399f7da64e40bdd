import { labelOf } from "../core/words";
import type { Entry } from "./queue";

const SHOWN = 3;

export function Reasons({ of: { reasons } }: { of: Entry }) {
  return (
    <ul class="reasons" aria-label="Why to call">
      {reasons.slice(0, SHOWN).map((reason) => (
        <li>
          <span class={`tag ${reason.kind === "task" ? "accent" : ""}`}>
            {labelOf(reason.kind)}
          </span>
          <span>{reason.text}</span>
        </li>
      ))}
      {reasons.length > SHOWN && <li class="small quiet">and {reasons.length - SHOWN} more</li>}
    </ul>
  );
}
