import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useKeys } from "../ui/keys";

const ROW_PX = 30;
const BATCH_ROWS = 2;
const SPARE_ROWS = 8;

export interface Item {
  key: string;
  /** Its figures in words, since the columns have no headings for a screen reader. */
  description: string;
  level: number;
  position: number;
  siblingCount: number;
  /** Undefined for a row without children. */
  isExpanded?: boolean;
  content: ComponentChildren;
}

interface VirtualTreeProps {
  label: string;
  count: number;
  itemAt(index: number): Item;
  selected: number;
  /** The selected row is brought into view when this changes, and not when rows come above it. */
  selectedKey: string;
  /** Whether a tree that is scrolled to its end stays there as it grows. */
  followsEnd?: boolean;
  onSelect(index: number, isByKey: boolean): void;
  /** Takes the keys that do not move up or down, and says whether it used one. */
  onKey?(key: string): boolean;
}

/** A tree of any length, of which only the rows in view exist. */
export function VirtualTree(props: VirtualTreeProps) {
  const { label, count, itemAt, selected, selectedKey, followsEnd, onSelect, onKey } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const [first, setFirst] = useState(0);
  const [visible, setVisible] = useState(Math.ceil(innerHeight / ROW_PX));
  const [firstKey] = useState(selectedKey);
  const wasAtEnd = useRef(false);
  const drawn = useRef<{ props: VirtualTreeProps; rows: Map<number, VNode> }>(null);

  function look(): void {
    if (!scroller.current) return;
    const { scrollTop, clientHeight, scrollHeight } = scroller.current;
    setFirst(Math.floor(scrollTop / ROW_PX / BATCH_ROWS) * BATCH_ROWS);
    setVisible(Math.ceil(clientHeight / ROW_PX));
    wasAtEnd.current = scrollTop + clientHeight > scrollHeight - ROW_PX;
  }

  useLayoutEffect(() => {
    const observer = new ResizeObserver(look);
    if (scroller.current) observer.observe(scroller.current);
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    if (followsEnd && wasAtEnd.current) scroller.current?.scrollTo({ top: count * ROW_PX });
    look();
  }, [count]);

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element) return;
    // A button that led to another run has gone with its panel, and would leave the focus nowhere.
    if (firstKey !== selectedKey && document.activeElement === document.body) element.focus();
    const offset = selected * ROW_PX - element.scrollTop;
    const isFar = offset < -2 * ROW_PX || offset > element.clientHeight + ROW_PX;
    element.querySelector("[aria-selected=true]")?.scrollIntoView({ block: isFar ? "center" : "nearest" });
    look();
  }, [selectedKey]);

  function move(rows: number): void {
    scroller.current?.focus();
    onSelect(Math.max(0, Math.min(count - 1, selected + rows)), true);
  }

  useKeys({ j: () => move(1), k: () => move(-1) });

  function press(event: KeyboardEvent): void {
    if (event.metaKey || event.ctrlKey || event.altKey) return;
    const steps: Record<string, number> = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: visible - 1,
      PageUp: 1 - visible,
      End: count,
      Home: -count,
    };
    const step = steps[event.key];
    if (step !== undefined) move(step);
    if (step !== undefined || onKey?.(event.key)) event.preventDefault();
  }

  function draw(index: number): VNode {
    const item = itemAt(index);
    return (
      // biome-ignore lint/a11y/useFocusableInteractive lint/a11y/useKeyWithClickEvents: the tree holds the focus and takes the keys
      <div
        key={item.key}
        id={`row-${item.key}`}
        class="tree-row"
        role="treeitem"
        aria-description={item.description}
        aria-level={item.level + 1}
        aria-posinset={item.position}
        aria-setsize={item.siblingCount}
        aria-expanded={item.isExpanded}
        aria-selected={index === selected}
        style={{ top: `${index * ROW_PX}px`, "--level": item.level }}
        onClick={() => onSelect(index, false)}
      >
        {item.content}
      </div>
    );
  }

  const start = Math.max(0, first - SPARE_ROWS);
  const end = Math.min(count, first + visible + BATCH_ROWS + SPARE_ROWS);
  const indexes = Array.from({ length: Math.max(0, end - start) }, (_, offset) => start + offset);
  // A screen reader needs the active row to exist, wherever the tree is scrolled to.
  if (selected >= 0 && selected < start) indexes.unshift(selected);
  if (selected >= end) indexes.push(selected);
  // Preact skips an element that it has seen, so a scroll costs only the rows that come into view.
  const kept = drawn.current?.props === props ? drawn.current.rows : undefined;
  const rows = new Map(indexes.map((index) => [index, kept?.get(index) ?? draw(index)]));
  drawn.current = { props, rows };

  return (
    <div
      ref={scroller}
      class="tree"
      role="tree"
      aria-label={label}
      aria-activedescendant={selected >= 0 ? `row-${itemAt(selected).key}` : undefined}
      tabIndex={0}
      onScroll={look}
      onKeyDown={press}
    >
      <div class="tree-rows" role="none" style={{ height: `${count * ROW_PX}px` }}>
        {[...rows.values()]}
      </div>
    </div>
  );
}
