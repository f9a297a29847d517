import { MessageSquareText } from "lucide-preact";
import { useCell } from "../data/cell";
import type { RunRow } from "../data/types";
import { formatCost, formatCount, formatDuration, plural } from "../format";
import { Highlight } from "../ui/Highlight";
import { StatusIcon } from "../ui/Status";
import { type Row, startMsOf } from "./outline";
import { RunIcon } from "./RunIcon";
import { isModelCall } from "./relatives";
import type { Speech } from "./speech";
import { barOf, type Timeline } from "./timeline";

const NAME_CHARACTERS = 200;
const TAIL_CHARACTERS = 120;

interface RunLineProps {
  row: Row;
  timeline: Timeline;
  speech: Speech;
  search: string;
  /** What the search found in this run. */
  match?: string;
  hasFeedback: boolean;
  onFold(): void;
}

export function RunLine({ row, timeline, speech, search, match, hasFeedback, onFold }: RunLineProps) {
  const { run, isPlumbing } = row.node;
  const usage = run.total_usage ?? run.usage;
  const note = match || (run.is_error_origin ? run.error : run.model);
  const tokens = usage?.total_tokens == null ? undefined : formatCount(usage.total_tokens);
  const isRunning = run.status === "running";
  const startMs = startMsOf(run);
  const lengthMs = run.duration_ms ?? timeline.latestMs - startMs;
  const bar = barOf(timeline, startMs, lengthMs, run.time_to_first_token_ms);
  function fold(event: Event): void {
    event.stopPropagation();
    onFold();
  }
  return (
    <>
      <div class="row-label" data-is-faint={isPlumbing || (search !== "" && match === undefined)}>
        <span class="row-arrow" aria-hidden="true" onClick={row.children.count > 0 ? fold : undefined} />
        <RunIcon type={run.run_type} />
        <span class={run.is_error_origin ? "row-name truncate danger" : "row-name truncate"}>
          <Highlight text={run.name.slice(0, NAME_CHARACTERS)} search={search} />
        </span>
        {run.status !== "ok" && <StatusIcon status={run.status} />}
        {hasFeedback && <MessageSquareText class="row-feedback" role="img" aria-label="Has feedback" />}
        {row.isFolded && row.children.count > 0 && <span class="badge number">{row.children.count}</span>}
        {isRunning && isModelCall(row.node) && !match ? (
          <Tail speech={speech} run={run} />
        ) : (
          note && (
            <span class="row-note truncate">
              <Highlight text={note} search={search} />
            </span>
          )
        )}
      </div>
      <span class="row-tokens" aria-hidden="true" data-is-sum={!run.usage}>
        {tokens}
      </span>
      <span class="row-cost" aria-hidden="true" data-is-sum={!run.usage}>
        {usage?.cost != null && formatCost(usage.cost)}
      </span>
      <span class="row-duration" aria-hidden="true">
        {formatDuration(isRunning ? lengthMs : run.duration_ms)}
      </span>
      <div class="row-track">
        {bar && (
          <div
            class="row-bar"
            data-kind={run.run_type}
            data-status={run.is_error_origin || run.status !== "error" ? run.status : "ok"}
            style={bar}
          />
        )}
      </div>
    </>
  );
}

export function describe(run: RunRow): string {
  const usage = run.total_usage ?? run.usage;
  const parts = [
    run.duration_ms != null && formatDuration(run.duration_ms),
    usage?.total_tokens != null && plural(usage.total_tokens, "token"),
    usage?.cost != null && formatCost(usage.cost),
  ];
  return parts.filter(Boolean).join(", ");
}

function Tail({ speech, run }: { speech: Speech; run: RunRow }) {
  useCell(speech.version);
  const tail = speech.textOf(run.span_id)?.slice(-TAIL_CHARACTERS).toWellFormed();

  // Hidden from screen readers, which would read the row anew for each token.
  return (
    <span class="row-note row-tail" aria-hidden="true">
      <span>{tail ?? run.model}</span>
    </span>
  );
}
