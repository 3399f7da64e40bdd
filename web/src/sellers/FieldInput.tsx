import type { Output } from "../core/runtime";

export type Field = Output<"sellers">["fields"][number];

/** The `value` of a form that filters by a field, or corrects it. The runtime reads what is typed. */
export function FieldInput({
  field,
  label,
  initial,
}: {
  field?: Field;
  label: string;
  initial?: string | null;
}) {
  const choices = field?.type === "boolean" ? ["yes", "no"] : (field?.choices ?? []);
  if (!choices.length) {
    return (
      <input
        name="value"
        aria-label={label}
        required
        maxLength={1000}
        autocomplete="off"
        defaultValue={initial ?? ""}
      />
    );
  }
  return (
    <select name="value" aria-label={label}>
      {choices.map((choice) => (
        <option value={choice} selected={choice === initial}>
          {choice}
        </option>
      ))}
    </select>
  );
}
