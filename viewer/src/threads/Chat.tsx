import { ArrowLeft, ListTree, SearchX } from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Cell } from "../data/cell";
import { useLoad, useRecheck } from "../data/hooks";
import { queries } from "../data/queries";
import type { Changes, Page, Trace } from "../data/types";
import { formatCost, formatCount, plural } from "../format";
import { StaleBanner } from "../list/ListFrame";
import { revised } from "../list/revised";
import { href, Link, setParams } from "../router";
import { Failure, Loading, Notice } from "../ui/Notice";
import { Turn } from "./Turn";

const TURNS_AT_ONCE = 20;
const REFRESH_PAUSE_MS = 200;

interface Props {
  thread: string;
  project: string | null;
  /** The view's live feed. `null` says that changes may have been missed. */
  feed: Cell<Changes | null>;
}

/** The latest page, followed by the earlier turns that are loaded, unless there is a gap between them. */
function joined(latest: Page<Trace>, loaded: Page<Trace> | undefined): Page<Trace> {
  const seam = loaded?.items.findIndex((trace) => trace.trace_id === latest.items.at(-1)?.trace_id) ?? -1;
  if (!loaded || seam < 0 || !latest.next) return latest;
  return { items: [...latest.items, ...loaded.items.slice(seam + 1)], next: loaded.next };
}

export function Chat({ thread, project, feed }: Props) {
  const query = { thread, project, limit: TURNS_AT_ONCE };
  const [turns, setTurns] = useState<Page<Trace>>();
  const [speech, setSpeech] = useState<Record<string, string>>({});
  const [earlierError, setEarlierError] = useState<Error>();
  const {
    data: summary,
    error,
    reload,
  } = useLoad(
    async (signal) => {
      const [latest, threads] = await Promise.all([
        queries.traces(query, signal),
        queries.threads(query, signal),
      ]);
      setTurns((loaded) => joined(latest, loaded));
      return threads.items[0];
    },
    [],
    REFRESH_PAUSE_MS,
  );

  useLayoutEffect(
    () =>
      feed.subscribe((changes) => {
        if (!changes) return reload();
        if (changes.deleted.length > 0 || changes.traces.some((trace) => trace.thread_id === thread)) {
          setTurns((loaded) => loaded && { ...loaded, items: revised(loaded.items, changes) });
          reload();
        }
        setSpeech(Object.fromEntries(changes.speaking.map(({ trace_id }) => [trace_id, changes.cursor])));
      }),
    [feed, reload, thread],
  );

  useRecheck(turns?.items.some((trace) => trace.status === "running") ?? false, reload);

  async function showEarlier(cursor: string): Promise<void> {
    try {
      const { items, next } = await queries.traces({ ...query, cursor });
      setTurns((loaded) => (loaded?.next === cursor ? { items: [...loaded.items, ...items], next } : loaded));
      setEarlierError(undefined);
    } catch (failure) {
      setEarlierError(failure as Error);
    }
  }

  const facts = summary && [
    plural(summary.trace_count, "turn"),
    summary.total_tokens != null && `${formatCount(summary.total_tokens)} tokens`,
    summary.cost != null && formatCost(summary.cost),
    summary.user_id,
    summary.project,
  ];
  const heading = useRef<HTMLHeadingElement>(null);
  // In a narrow window the list has just gone, and the focus with it.
  useLayoutEffect(() => {
    if (!document.activeElement?.checkVisibility()) heading.current?.focus();
  }, []);

  return (
    <section class="chat" aria-label="Conversation">
      <header>
        <button
          type="button"
          class="button quiet square chat-back"
          aria-label="Back to the threads"
          onClick={() => setParams({ open: null, of: null, thread: null })}
        >
          <ArrowLeft />
        </button>
        <div class="truncate">
          <h2 ref={heading} class="truncate" tabIndex={-1}>
            {thread}
          </h2>
          <p class="faint truncate">{facts?.filter(Boolean).join(" · ")}</p>
        </div>
        <Link class="button" href={href("/", { project, thread })}>
          <ListTree />
          List its traces
        </Link>
      </header>
      {turns && <StaleBanner error={error ?? earlierError} />}
      {!turns && (error ? <Failure error={error} what="thread" retry={reload} /> : <Loading />)}
      {turns?.items.length === 0 && (
        <Notice role="alert" icon={SearchX} title="No such thread">
          <p>Its traces may have been deleted.</p>
        </Notice>
      )}
      {turns && turns.items.length > 0 && (
        <div class="chat-scroller">
          <div class="chat-turns">
            {turns.next && (
              <button type="button" class="button" onClick={() => showEarlier(turns.next ?? "")}>
                Show earlier turns
              </button>
            )}
            <ol>
              {turns.items.toReversed().map((trace) => (
                <Turn key={trace.trace_id} trace={trace} speech={speech[trace.trace_id]} />
              ))}
            </ol>
          </div>
        </div>
      )}
    </section>
  );
}
