// Names, dates and numbers as a rep reads them.

/** `left_voicemail` becomes `Left voicemail`. */
export function labelOf(name: string): string {
  const words = name.replaceAll("_", " ").replace(/\b(usd|crm)\b/g, (word) => word.toUpperCase());
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export function count(number: number, one: string, many = `${one}s`): string {
  return `${number.toLocaleString()} ${number === 1 ? one : many}`;
}

export function joined(...parts: (string | null | undefined | false)[]): string {
  return parts.filter(Boolean).join(" · ");
}

/** The date as the runtime wrote it, which is already in the rep's zone. */
export function day(iso: string, options: Intl.DateTimeFormatOptions = {}): string {
  const date = new Date(`${iso.slice(0, 10)}T12:00`);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const written = date.toLocaleDateString(undefined, {
    day: "numeric",
    month: "short",
    year,
    ...options,
  });
  return written.replaceAll(" ", "\u00a0"); // so that it stays on one line
}

export function moment(iso: string): string {
  return new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export function money(amount: string, currency: string): string {
  const digits = amount && Number.isFinite(+amount) ? (+amount).toLocaleString() : amount;
  return digits && `${digits} ${currency}`.trim();
}
