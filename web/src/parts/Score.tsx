import { labelOf } from "../core/words";

interface Scored {
  score: number | null;
  possible: number | null;
  tier: string | null;
}

/** The points that are proven, and in a lighter shade those that may yet be. */
export function Score({ of: { score, possible } }: { of: Scored }) {
  if (score === null) return <span class="quiet">No score</span>;
  const most = possible ?? score;
  return (
    <span class="score">
      <b>{score}</b>
      <svg viewBox="0 0 100 6" preserveAspectRatio="none" aria-hidden="true">
        <rect class="possible" width={most} height="6" />
        <rect class="proven" width={score} height="6" />
      </svg>
      <span class="small quiet">{most > score ? `up to ${most}` : "of 100"}</span>
    </span>
  );
}

export function Tier({ tier }: { tier: string }) {
  const tone = { disqualified: "bad", unrated: "" }[tier] ?? "accent";
  return <span class={`tag ${tone}`}>{tier.length < 3 ? `Tier ${tier}` : labelOf(tier)}</span>;
}
