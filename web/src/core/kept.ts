// What the browser keeps for one user until they sign out. Tabs share it.
import { type Signal, signal } from "@preact/signals";

const FORMAT = 1;

/** False once the browser has refused to store something. */
export const storageWorks = signal(true);

const values = new Map<string, Signal<unknown>>();
const revision = signal(0);
let prefix: string | null = null;

export function openStorage(subject: string): void {
  prefix = `morpheus/${FORMAT}/${subject}/`;
  addEventListener("storage", ({ key, newValue }) => {
    const value = values.get(key ?? "");
    if (value) value.value = JSON.parse(newValue ?? "null");
    revision.value++;
  });
}

export function closeStorage(): void {
  // Not all of it: a colleague whose sign-in expired may have notes here.
  for (const kept of Kept.startingWith("")) kept.value = null;
  prefix = null;
  sessionStorage.clear();
}

export class Kept<T> {
  constructor(readonly name: string) {}

  /** Those whose names start so. A component that asks is drawn again when they change. */
  static startingWith<T>(start: string): Kept<T>[] {
    revision.value;
    if (prefix === null) return [];
    return Object.keys(localStorage)
      .filter((key) => key.startsWith(prefix + start))
      .map((key) => new Kept<T>(key.slice(prefix?.length)));
  }

  get value(): T | null {
    return this.signal().value as T | null;
  }

  set value(value: T | null) {
    if (prefix === null) return;
    this.signal().value = value;
    try {
      if (value === null) localStorage.removeItem(prefix + this.name);
      else localStorage.setItem(prefix + this.name, JSON.stringify(value));
    } catch {
      storageWorks.value = false;
    }
    revision.value++;
  }

  private signal(): Signal<unknown> {
    const key = prefix + this.name;
    const value = values.get(key) ?? signal(JSON.parse(localStorage.getItem(key) ?? "null"));
    values.set(key, value);
    return value;
  }
}
