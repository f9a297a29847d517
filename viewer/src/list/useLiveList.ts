import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useLoad } from "../data/hooks";
import type { Page } from "../data/types";
import { changed, useRoute } from "../router";

const REFRESH_PAUSE_MS = 400;
const NEAR_END_PX = 600;

/** Rows that stand still, because the reader has scrolled, picked one or paused the list. */
interface Held<T> extends Page<T> {
  view: string;
}

/** The list that was last left, so that the back button returns to the same rows. */
let left: { held: Held<unknown>; scrollTop: number } | undefined;

/**
 * A paged list, newest first. At its top it shows the first page, loaded again at each `refresh`.
 * Anywhere else rows must not move under the pointer, so new ones are only counted.
 */
export function useLiveList<T>(
  name: string,
  load: (query: URLSearchParams, signal?: AbortSignal) => Promise<Page<T>>,
  filters: URLSearchParams,
  idOf: (item: T) => string,
  isPaused = false,
) {
  const view = `${name}?${filters}`;
  const head = useLoad((signal) => load(filters, signal), [view], REFRESH_PAUSE_MS);
  const { isReturn } = useRoute();
  const [returning] = useState(isReturn && left?.held.view === view ? left : undefined);
  const [anyHeld, setHeld] = useState(returning?.held as Held<T> | undefined);
  const [moreError, setMoreError] = useState<Error>();
  const held = anyHeld?.view === view ? anyHeld : undefined;
  const scroller = useRef<HTMLDivElement>(null);
  const loadingMore = useRef<string | null>(null);

  // The last view's rows stay until the next one's come, so that typing a search does not flicker.
  const previous = useRef<Page<T> | undefined>(undefined);
  const current = held ?? head.data;
  const page = current ?? (head.error ? undefined : previous.current);
  previous.current = page;

  const latest = useRef(held);
  latest.current = held;
  useLayoutEffect(() => {
    scroller.current?.scrollTo(0, returning && returning.held === latest.current ? returning.scrollTop : 0);
    setHeld(latest.current);
    setMoreError(undefined);
  }, [view]);
  useLayoutEffect(
    () => () => {
      const scrollTop = scroller.current?.scrollTop;
      left = latest.current && scrollTop ? { held: latest.current, scrollTop } : undefined;
    },
    [],
  );

  const hasHead = head.data !== undefined;
  useLayoutEffect(() => {
    if (isPaused) hold();
    else if (scroller.current?.scrollTop === 0) setHeld(undefined);
  }, [isPaused, hasHead]);

  function hold(): void {
    if (!held && head.data) setHeld({ ...head.data, view });
  }

  async function more(): Promise<void> {
    const cursor = current?.next;
    if (!cursor || loadingMore.current === cursor) return;
    loadingMore.current = cursor;
    hold();
    try {
      const { items, next } = await load(changed(filters, { cursor }));
      setHeld((old) => {
        if (old?.view !== view || old.next !== cursor) return old;
        const known = new Set(old.items.map(idOf));
        return { view, next, items: [...old.items, ...items.filter((item) => !known.has(idOf(item)))] };
      });
      setMoreError(undefined);
    } catch (error) {
      setMoreError(error as Error);
    }
    loadingMore.current = null;
  }

  function onScroll(event: Event): void {
    const { scrollTop, scrollHeight, clientHeight } = event.currentTarget as HTMLElement;
    if (scrollTop > 0) hold();
    else if (!isPaused) setHeld(undefined);
    if (scrollTop > 0 && scrollHeight - scrollTop - clientHeight < NEAR_END_PX && !moreError) void more();
  }

  const fresh = new Map(held && head.data?.items.map((item) => [idOf(item), item]));
  const items = held?.items.map((item) => fresh.get(idOf(item)) ?? item) ?? page?.items;
  const shown = new Set(held?.items.map(idOf));
  const firstShown = [...fresh.keys()].findIndex((id) => shown.has(id));

  return {
    items,
    isStale: page !== current,
    hasMore: Boolean(current?.next),
    newCount: firstShown < 0 ? fresh.size : firstShown,
    hasUncounted: firstShown < 0 && Boolean(head.data?.next),
    error: head.error,
    moreError,
    more,
    refresh: head.reload,
    scrolling: { ref: scroller, onScroll },
    showNew(): void {
      setHeld(isPaused && head.data ? { ...head.data, view } : undefined);
      scroller.current?.scrollTo(0, 0);
    },
    /** Brings held rows up to date, since the first page may no longer reach them. */
    revise(change: (items: T[]) => T[]): void {
      setHeld((old) => old && { ...old, items: change(old.items) });
    },
  };
}

export type LiveList<T> = ReturnType<typeof useLiveList<T>>;
