import { Icon } from "./Icon";

/** `number` is as the runtime writes one: `+1 415-555-0132 x21`. */
export function Dial({
  number,
  label,
  primary,
}: {
  number: string;
  label?: string;
  primary?: boolean;
}) {
  // Digits alone, so that a CRM field cannot make a phone run a service code.
  const [line, extension] = number.split(" x").map((part) => part.replace(/[^\d+]/g, ""));
  return (
    <a
      class={`button ${primary ? "primary" : ""}`}
      href={`tel:${line}${extension ? `;ext=${extension}` : ""}`}
    >
      <Icon name="phone" />
      <span class="unseen">Dial </span>
      {label && `${label} `}
      <bdi class="figures">{number}</bdi>
    </a>
  );
}
