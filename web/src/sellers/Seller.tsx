import { useEffect, useMemo, useRef } from "preact/hooks";
import { Query } from "../core/query";
import { type Input, run } from "../core/runtime";
import { day, joined, labelOf } from "../core/words";
import { Icon } from "../parts/Icon";
import { OutsideLink } from "../parts/OutsideLink";
import { Score, Tier } from "../parts/Score";
import { Failed, Loading, Warnings } from "../parts/States";
import { Fact } from "./Fact";

interface Props {
  which: Input<"seller">;
  back: string;
  onCorrected: () => void;
}

export function Seller({ which, back, onCorrected }: Props) {
  const query = useMemo(() => new Query("seller"), []);
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    query.load(which);
    heading.current?.focus();
    return () =>
      void requestAnimationFrame(() => document.activeElement === document.body && opener?.focus());
  }, []);

  async function correct(field: string, value: string) {
    query.answer.value = await run("correct", { ...which, field, value });
    onCorrected();
  }

  const seller = query.output;
  return (
    <section class="card padded stack seller" aria-labelledby="seller">
      <div class="row between">
        <h2 id="seller" ref={heading} tabIndex={-1}>
          {seller?.name || which.name || which.key}
        </h2>
        <a class="button plain square" href={back} aria-label="Close">
          <Icon name="close" />
        </a>
      </div>
      <Failed
        title="The seller could not be loaded"
        problem={query.problem.value}
        retry={() => query.load(which)}
      />
      {query.loading.value && <Loading what="Loading the seller" lines={8} />}
      {seller && (
        <>
          <div class="stack tight">
            <div class="row">
              <Score of={seller} />
              {seller.tier && <Tier tier={seller.tier} />}
            </div>
            <div class="row small">
              {seller.domain && <OutsideLink href={`https://${seller.domain}`} />}
              {seller.researched_at && (
                <span class="quiet">Researched {day(seller.researched_at)}</span>
              )}
            </div>
          </div>
          <Warnings
            of={[
              ...(seller.status === "scored"
                ? []
                : [joined(labelOf(seller.status), seller.reason)]),
              ...(query.answer.value?.warnings ?? []),
            ]}
          />
          <ul class="facts">
            {seller.facts
              .map((fact) => ({
                fact,
                criteria: seller.criteria.filter((each) => each.field === fact.field),
              }))
              .sort((a, b) => Math.sign(b.criteria.length) - Math.sign(a.criteria.length))
              .map(({ fact, criteria }) => (
                <Fact
                  key={fact.field}
                  fact={fact}
                  criteria={criteria}
                  field={seller.fields.find((each) => each.name === fact.field)}
                  correct={(value) => correct(fact.field, value)}
                />
              ))}
          </ul>
        </>
      )}
    </section>
  );
}
