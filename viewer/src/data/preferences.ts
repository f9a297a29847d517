import { root } from "./place";

// Two servers behind one proxy share an origin, and must not share a token.
const keyOf = (name: string) => `runtree:${root.pathname}:${name}`;

/** A browser that blocks storage throws, and then nothing is remembered. */
export function recall(name: string): string | null {
  try {
    return localStorage.getItem(keyOf(name));
  } catch {
    return null;
  }
}

export function remember(name: string, value: string | null): void {
  try {
    if (value === null) localStorage.removeItem(keyOf(name));
    else localStorage.setItem(keyOf(name), value);
  } catch {}
}
