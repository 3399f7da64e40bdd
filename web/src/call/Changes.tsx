// The changes that a draft would make in HubSpot, each of which the rep can switch off or correct.
import type { Draft, WrapUp } from "./wrapUp";

type Change = Draft["changes"][number];

const NAMES: Record<Change["kind"], string> = {
  deal_stage: "Stage",
  deal_amount: "Amount",
  deal_close_date: "Close date",
  task_completed: "Task",
  phone: "Phone",
  mobile: "Mobile",
  do_not_call: "Do not call",
};

export function changeName(change: Change): string {
  return `${NAMES[change.kind]} · ${change.record}`;
}

export function Changes({ wrapUp, draft }: { wrapUp: WrapUp; draft: Draft }) {
  if (!draft.changes.length) return null;
  const edits = wrapUp.call?.edits?.changes ?? {};

  function edit({ id }: Change, changes: { apply?: boolean; new?: string }) {
    wrapUp.edit({ changes: { ...edits, [id]: { ...edits[id], ...changes } } });
  }

  return (
    <fieldset class="stack tight">
      <legend>Changes in HubSpot</legend>
      {draft.changes.map((change) => (
        <div class="change">
          <label class="tick">
            <input
              type="checkbox"
              checked={edits[change.id]?.apply ?? change.apply}
              onChange={(event) => edit(change, { apply: event.currentTarget.checked })}
            />
            {changeName(change)}
          </label>
          <div class="row">
            <span class="quiet">{change.old || "blank"} →</span>
            <Value
              change={change}
              value={edits[change.id]?.new ?? change.new}
              set={(to) => edit(change, { new: to })}
            />
            {change.currency}
          </div>
          <q class="small quiet">{change.quote}</q>
        </div>
      ))}
    </fieldset>
  );
}

function Value({
  change,
  value,
  set,
}: {
  change: Change;
  value: string;
  set: (to: string) => void;
}) {
  const label = `New value of ${changeName(change)}`;
  const onInput = (event: Event) => set((event.target as HTMLInputElement).value);
  switch (change.kind) {
    case "task_completed":
    case "do_not_call":
      return <span>{value}</span>;
    case "deal_stage":
      return (
        <select aria-label={label} value={value} onInput={onInput}>
          {Object.values(change.stages).map((stage) => (
            <option value={stage}>{stage}</option>
          ))}
        </select>
      );
    case "deal_close_date":
      return <input type="date" aria-label={label} value={value} onInput={onInput} />;
    default:
      return (
        <input
          aria-label={label}
          placeholder="blank"
          maxLength={200}
          value={value}
          onInput={onInput}
        />
      );
  }
}
