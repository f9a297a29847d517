import { Calendar, CircleDollarSign, Clock, Coins, ListTree, MessagesSquare, User } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { saved, source } from "../data/source";
import type { Trace } from "../data/types";
import {
  formatCost,
  formatCount,
  formatDuration,
  formatFullTime,
  formatScore,
  formatTime,
  plural,
} from "../format";
import { href, Link } from "../router";
import { CopyButton } from "../ui/CopyButton";
import { StatusBadge } from "../ui/Status";
import { TraceActions } from "./TraceActions";

const MOST_SCORES = 5;

export function TraceHeader({ trace }: { trace: Trace }) {
  const { project, thread_id: thread, user_id: user } = trace;
  return (
    <header class="trace-header">
      <div class="trace-title">
        <Place to={href("/", { project })} title="This project's traces">
          <span class="truncate">{project}</span>
        </Place>
        <span class="trace-slash" aria-hidden="true">
          /
        </span>
        <h1 class="truncate">{trace.name.slice(0, 200)}</h1>
        <StatusBadge status={trace.status} />
      </div>
      {source.actions && <TraceActions trace={trace} actions={source.actions} />}
      <div class="trace-summary">
        <time dateTime={trace.start_time} title={formatFullTime(trace.start_time)}>
          <Calendar />
          {formatTime(trace.start_time)}
        </time>
        {trace.duration_ms != null && (
          <span>
            <Clock />
            {formatDuration(trace.duration_ms)}
          </span>
        )}
        <span>
          <ListTree />
          {plural(trace.run_count, "run")}
        </span>
        {trace.total_tokens != null && (
          <span>
            <Coins />
            {formatCount(trace.total_tokens)} tokens
          </span>
        )}
        {trace.cost != null && (
          <span>
            <CircleDollarSign />
            {formatCost(trace.cost)}
            {trace.unpriced_calls > 0 && ` + ${plural(trace.unpriced_calls, "unpriced call")}`}
          </span>
        )}
        {thread && (
          <Place to={href("/threads", { project, open: thread })} title="Read this thread">
            <MessagesSquare />
            <span class="truncate">{thread}</span>
          </Place>
        )}
        {user && (
          <Place to={href("/", { project, user })} title="This user's traces">
            <User />
            <span class="truncate">{user}</span>
          </Place>
        )}
        {Object.entries(trace.feedback)
          .slice(0, MOST_SCORES)
          .map(([key, score]) => (
            <span key={key} class="badge" title="The mean score of its feedback">
              <span class="truncate">{key}</span>
              {score != null && formatScore(score)}
            </span>
          ))}
        <span class="trace-id">
          <code>{trace.trace_id}</code>
          <CopyButton text={trace.trace_id} label="Copy the trace's id" />
        </span>
      </div>
    </header>
  );
}

/** In a saved file, there is nowhere else to go. */
function Place({ to, title, children }: { to: string; title: string; children: ComponentChildren }) {
  return saved ? (
    <span class="place">{children}</span>
  ) : (
    <Link class="place" href={to} title={title}>
      {children}
    </Link>
  );
}
