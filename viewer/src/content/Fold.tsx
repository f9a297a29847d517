import { ChevronDown, ChevronRight } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { formatCount } from "../format";

interface SomeProps<T> {
  items: readonly T[];
  atOnce: number;
  /** For a conversation, whose latest messages matter most. */
  fromEnd?: boolean;
  children: (item: T, index: number) => ComponentChildren;
}

/** The first of a list that may be very long, and a button for more. */
export function Some<T>({ items, atOnce, fromEnd, children }: SomeProps<T>) {
  const [count, setCount] = useState(atOnce);
  const left = Math.max(0, items.length - count);
  const start = fromEnd ? left : 0;
  const more = left > 0 && (
    <button type="button" class="more" onClick={() => setCount(count + Math.max(atOnce, 50))}>
      <ChevronDown />
      {formatCount(left)} {fromEnd ? "earlier" : "more"}
    </button>
  );
  return (
    <>
      {fromEnd && more}
      {items.slice(start, start + count).map((item, index) => children(item, start + index))}
      {!fromEnd && more}
    </>
  );
}

interface FoldProps {
  summary: ComponentChildren;
  class?: string;
  startsOpen?: boolean;
  children: ComponentChildren;
}

/** A disclosure whose content is built only while it is open. */
export function Fold({ summary, class: kind = "", startsOpen = false, children }: FoldProps) {
  const [isOpen, setOpen] = useState(startsOpen);
  return (
    <details class={`fold ${kind}`} open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight class="fold-arrow" />
        {summary}
      </summary>
      {isOpen && <div class="fold-content">{children}</div>}
    </details>
  );
}
