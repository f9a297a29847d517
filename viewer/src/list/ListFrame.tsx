import { ArrowUp, TriangleAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { ApiError } from "../data/http";
import { useKeys } from "../ui/keys";
import { Failure, Loading } from "../ui/Notice";
import type { LiveList } from "./useLiveList";
import "./list.css";

interface Props<T> {
  list: LiveList<T>;
  what: string;
  empty: ComponentChildren;
  /** The rows, each with one link of the class `row-link`. */
  children: ComponentChildren;
}

/** Scrolls, pages and explains a live list. */
export function ListFrame<T>({ list, what, empty, children }: Props<T>) {
  function step(by: number): void {
    const links = [...(list.scrolling.ref.current?.querySelectorAll<HTMLElement>(".row-link") ?? [])];
    const row = document.activeElement?.closest("tr, li");
    const link = links[links.findIndex((each) => row?.contains(each)) + by];
    link?.focus({ preventScroll: true });
    link?.closest("tr, li")?.scrollIntoView({ block: "nearest" });
  }
  useKeys({ j: () => step(1), k: () => step(-1) });

  function onKeyDown(event: KeyboardEvent): void {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!by) return;
    event.preventDefault();
    step(by);
  }

  return (
    <div class="list-frame">
      {list.items && <StaleBanner error={list.error} />}
      {list.newCount > 0 && (
        <button type="button" class="button primary list-new" onClick={list.showNew}>
          <ArrowUp />
          {list.newCount}
          {list.hasUncounted && "+"} new
        </button>
      )}
      {/* biome-ignore lint/a11y/noStaticElementInteractions: the keys bubble up from the rows' links */}
      <div class="list-scroller" aria-busy={list.isStale} onKeyDown={onKeyDown} {...list.scrolling}>
        {!list.items &&
          (list.error ? <Failure error={list.error} what={what} retry={list.refresh} /> : <Loading />)}
        {list.items && (list.items.length > 0 ? children : empty)}
        {list.hasMore && (
          <div class="list-more">
            {list.moreError && (
              <p class="danger" role="alert">
                {list.moreError.message}
              </p>
            )}
            <button type="button" class="button" onClick={list.more}>
              Show older {what}
            </button>
          </div>
        )}
      </div>
    </div>
  );
}

/** For a reload that failed while older data is on show. A lost connection has its own banner. */
export function StaleBanner({ error }: { error: Error | undefined }) {
  if (!error || (error instanceof ApiError && error.status === 0)) return null;
  return (
    <p class="banner" role="alert">
      <TriangleAlert />
      This may be out of date: {error.message}
    </p>
  );
}
