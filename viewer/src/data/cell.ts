import { useLayoutEffect, useState } from "preact/hooks";

/** A value that lives outside the components, which follow it with `useCell`. */
export class Cell<T> {
  #value: T;
  readonly #listeners = new Set<(value: T) => void>();

  constructor(value: T) {
    this.#value = value;
  }

  get value(): T {
    return this.#value;
  }

  set(value: T): void {
    this.#value = value;
    for (const listener of [...this.#listeners]) listener(value);
  }

  subscribe(listener: (value: T) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}

export function useCell<T>(cell: Cell<T>): T {
  const [, setSeen] = useState(cell.value);
  useLayoutEffect(() => {
    setSeen(cell.value);
    return cell.subscribe(setSeen);
  }, [cell]);
  return cell.value;
}
