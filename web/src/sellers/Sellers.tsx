import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { Query } from "../core/query";
import type { Output } from "../core/runtime";
import { count, labelOf } from "../core/words";
import { Score, Tier } from "../parts/Score";
import { Empty, Failed, Loading, Warnings } from "../parts/States";
import { Title } from "../parts/Title";
import { FilterBar } from "./FilterBar";
import { addressOf, useView, type View } from "./filters";
import { Seller } from "./Seller";

const PAGE = 50;
const MOST = 500; // that the runtime gives
const TYPING_MS = 200;

const sellers = new Query("sellers");

export function Sellers() {
  const view = useView();
  const limit = useSignal(PAGE);
  const { query, list, tier, where } = view;
  const input = { query, list, tier, where, limit: limit.value };
  const load = () => sellers.load(input);
  useEffect(() => {
    const timer = setTimeout(load, query ? TYPING_MS : 0);
    return () => clearTimeout(timer);
  }, [JSON.stringify(input)]);

  const problem = sellers.problem.value;
  const found = problem ? undefined : sellers.output; // not the answer to other filters
  return (
    <div class={`page wide sellers ${view.seller ? "opened" : ""}`}>
      <div class="head">
        <div class="grow">
          <Title text="Sellers" />
          <p class="quiet subtitle" role="status">
            {found && `${found.more ? "The best " : ""}${count(found.sellers.length, "seller")}`}
          </p>
        </div>
      </div>
      <div class="stack found">
        <FilterBar view={view} options={sellers.output} />
        <Failed title="The sellers could not be loaded" problem={problem} retry={load} />
        <Warnings of={found && sellers.answer.value?.warnings} />
        {!problem && (
          <div class="card" aria-busy={sellers.loading.value}>
            {found ? (
              <Table found={found} view={view} />
            ) : (
              <Loading what="Loading the sellers" lines={8} />
            )}
          </div>
        )}
        {found && !found.complete && (
          <Warnings
            of={[
              "The search stopped early, so others may match. Narrow it, or give a whole name or website.",
            ]}
          />
        )}
        {found?.more &&
          (limit.value < MOST ? (
            <button type="button" onClick={() => (limit.value = Math.min(limit.value * 2, MOST))}>
              Show more
            </button>
          ) : (
            <p class="small quiet">There are more. Narrow the search to see them.</p>
          ))}
      </div>
      {view.seller && (
        <Seller
          key={`${view.seller} ${view.name}`}
          which={{ key: view.seller, name: view.name }}
          back={addressOf({ query, list, tier, where })}
          onCorrected={load}
        />
      )}
    </div>
  );
}

function Table({ found, view }: { found: Output<"sellers">; view: View }) {
  if (!found.sellers.length) {
    return view.query || view.list || view.tier || view.where.length ? (
      <Empty icon="search" title="No seller matches">
        <a href="/sellers">Clear the filters</a>
      </Empty>
    ) : (
      <Empty icon="sellers" title="No sellers yet">
        <p>
          {found.state === "off"
            ? "Seller scoring is turned off here."
            : "They appear here once sales operations has scored a list."}
        </p>
      </Empty>
    );
  }
  return (
    <table class="rows">
      <thead>
        <tr>
          <th>Seller</th>
          <th>Score</th>
          <th>Tier</th>
          <th class="known">Known</th>
        </tr>
      </thead>
      <tbody>
        {found.sellers.map((seller) => (
          <tr class={seller.key === view.seller && seller.name === view.name ? "current" : ""}>
            <td>
              {seller.key ? (
                <a
                  class="strong covering"
                  href={addressOf({ ...view, seller: seller.key, name: seller.name })}
                >
                  {seller.name || seller.domain || seller.key}
                </a>
              ) : (
                <span class="strong">{seller.name || "Unnamed"}</span>
              )}
              <p class="small quiet">{seller.reason || seller.domain || seller.storefront}</p>
            </td>
            <td>
              <Score of={seller} />
            </td>
            <td>
              {seller.tier ? (
                <Tier tier={seller.tier} />
              ) : (
                <span class="tag warn">{labelOf(seller.status)}</span>
              )}
            </td>
            <td class="known quiet figures">
              {seller.coverage !== null && `${Math.round(seller.coverage * 100)}%`}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
