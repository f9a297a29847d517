import { MessagesSquare, TriangleAlert } from "lucide-preact";
import { useState } from "preact/hooks";
import { Cell } from "../data/cell";
import { useLive } from "../data/hooks";
import { queries } from "../data/queries";
import type { Changes, Thread } from "../data/types";
import { FilterBar, NoMatches } from "../filters/FilterBar";
import { filtersOf, isFiltered } from "../filters/fields";
import { formatCost, formatTime, plural } from "../format";
import { ListFrame } from "../list/ListFrame";
import { useLiveList } from "../list/useLiveList";
import { changed, href, Link, useRoute, useTitle } from "../router";
import { Highlight } from "../ui/Highlight";
import { Notice } from "../ui/Notice";
import { Chat } from "./Chat";
import "./threads.css";

const idOf = (thread: Thread) => JSON.stringify([thread.project, thread.thread_id]);

/** `open` names the thread on show, and `of` its project, since two projects may use one id. */
export function ThreadsView() {
  const { params } = useRoute();
  const filters = filtersOf(params);
  const project = filters.get("project");
  const open = params.get("open") ?? filters.get("thread");
  const openProject = params.get("of") ?? project;
  useTitle(open ?? "Threads");

  const list = useLiveList("threads", queries.threads, filters, idOf);
  const [feed] = useState(() => new Cell<Changes | null>(null));
  useLive(
    { project },
    {
      onConnect() {
        list.refresh();
        feed.set(null);
      },
      onChanges(changes) {
        if (changes.deleted.length > 0 || changes.traces.some((trace) => trace.thread_id)) list.refresh();
        feed.set(changes);
      },
    },
  );

  const threads = list.items ?? [];
  return (
    <div class="threads" data-open={open !== null}>
      <h1 class="visually-hidden">Threads</h1>
      <FilterBar filters={filters} />
      <div class="threads-panes">
        <ListFrame
          list={list}
          what="threads"
          empty={isFiltered(filters) ? <NoMatches what="threads" /> : <NoThreads />}
        >
          <ul class="thread-list" aria-label="Threads">
            {threads.map((thread) => (
              <ThreadItem
                key={idOf(thread)}
                thread={thread}
                filters={filters}
                isOpen={thread.thread_id === open && thread.project === (openProject ?? thread.project)}
              />
            ))}
          </ul>
        </ListFrame>
        {open !== null && (
          <Chat key={`${openProject}/${open}`} thread={open} project={openProject} feed={feed} />
        )}
        {open === null && threads.length > 0 && (
          <div class="chat">
            <Notice icon={MessagesSquare} title="Choose a thread">
              <p>Its traces are shown here as one conversation.</p>
            </Notice>
          </div>
        )}
      </div>
    </div>
  );
}

function ThreadItem({
  thread,
  filters,
  isOpen,
}: {
  thread: Thread;
  filters: URLSearchParams;
  isOpen: boolean;
}) {
  const to = changed(filters, { open: thread.thread_id, of: filters.has("project") ? null : thread.project });
  const facts = [
    thread.thread_id,
    plural(thread.trace_count, isFiltered(changed(filters, { thread: null })) ? "matching turn" : "turn"),
    thread.cost != null && formatCost(thread.cost),
  ];
  return (
    <li>
      <Link class="row-link" href={href("/threads", to)} aria-current={isOpen ? "true" : undefined}>
        <span class="thread-preview truncate">
          <Highlight text={thread.input_preview || thread.thread_id} search={filters.get("q")} />
        </span>
        {thread.error_count > 0 && (
          <span
            class="badge warning"
            role="img"
            aria-label={`${plural(thread.error_count, "turn")} with an error`}
          >
            <TriangleAlert />
            {thread.error_count}
          </span>
        )}
        <span class="thread-facts faint truncate">{facts.filter(Boolean).join(" · ")}</span>
        <time class="faint number" dateTime={thread.last_time}>
          {formatTime(thread.last_time)}
        </time>
      </Link>
    </li>
  );
}

function NoThreads() {
  return (
    <Notice icon={MessagesSquare} title="No threads yet">
      <p>
        Traces with the same <code>thread_id</code> in their metadata are shown here as one conversation.
      </p>
    </Notice>
  );
}
