// Names, dates and numbers as a rep reads them.

/** `left_voicemail` becomes `Left voicemail`. */
export function spelt(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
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
  return date.toLocaleDateString(undefined, { day: "numeric", month: "short", year, ...options });
}

export function moment(iso: string): string {
  return new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export function money(amount: string, currency: string): string {
  const digits = amount && Number.isFinite(+amount) ? (+amount).toLocaleString() : amount;
  return digits && `${digits} ${currency}`.trim();
}
