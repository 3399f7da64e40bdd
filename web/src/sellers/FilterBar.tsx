import { useSignal } from "@preact/signals";
import { useLocation } from "preact-iso/router";
import type { Output } from "../core/runtime";
import { labelOf } from "../core/words";
import { Icon } from "../parts/Icon";
import { FieldInput } from "./FieldInput";
import { addressOf, type View } from "./filters";

export function FilterBar({ view, options }: { view: View; options?: Output<"sellers"> }) {
  const { route } = useLocation();
  const adding = useSignal("");
  const field = options?.fields.find((each) => each.name === adding.value);
  const set = (changes: Partial<View>) => route(addressOf({ ...view, ...changes }), true);

  function add(event: Event) {
    event.preventDefault();
    const form = new FormData(event.target as HTMLFormElement);
    set({
      where: [
        ...new Set(view.where).add(`${adding}${form.get("sign") ?? "="}${form.get("value")}`),
      ],
    });
    adding.value = "";
  }

  return (
    <search class="stack tight">
      <div class="row filters">
        <div class="search">
          <Icon name="search" />
          <input
            type="search"
            aria-label="Find a seller"
            placeholder="Name or website"
            maxLength={200}
            value={view.query ?? ""}
            onInput={(event) => set({ query: event.currentTarget.value })}
          />
        </div>
        <select
          aria-label="List"
          value={view.list ?? ""}
          onChange={(event) => set({ list: event.currentTarget.value })}
        >
          <option value="">All lists</option>
          {options?.lists.map(({ name }) => (
            <option value={name}>{name}</option>
          ))}
        </select>
        <select
          aria-label="Tier"
          value={view.tier ?? ""}
          onChange={(event) => set({ tier: event.currentTarget.value })}
        >
          <option value="">All tiers</option>
          {options?.tiers.map((tier) => (
            <option value={tier}>{labelOf(tier)}</option>
          ))}
        </select>
        <select
          aria-label="Filter by a field"
          value={adding.value}
          onChange={(event) => (adding.value = event.currentTarget.value)}
        >
          <option value="">Any field</option>
          {options?.fields.map(({ name }) => (
            <option value={name}>{labelOf(name)}</option>
          ))}
        </select>
        {field && (
          <form key={field.name} class="row" onSubmit={add}>
            {field.type === "number" && (
              <select name="sign" aria-label="Comparison">
                <option value=">=">at least</option>
                <option value="<=">at most</option>
                <option value="=">exactly</option>
              </select>
            )}
            <FieldInput field={field} label="Value" />
            <button type="submit">Add filter</button>
          </form>
        )}
      </div>
      <div class="row">
        {view.where.map((condition) => (
          <button
            type="button"
            class="chip"
            onClick={() => set({ where: view.where.filter((each) => each !== condition) })}
          >
            <span class="unseen">Remove the filter </span>
            {readable(condition)}
            <Icon name="close" />
          </button>
        ))}
      </div>
    </search>
  );
}

function readable(condition: string): string {
  const signs: Record<string, string> = { ">=": " ≥ ", "<=": " ≤ ", "=": ": " };
  return labelOf(condition.replace(/[<>]?=/, (sign) => signs[sign] ?? sign));
}
