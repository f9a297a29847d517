import { ChevronRight, MessageSquareText } from "lucide-preact";
import { useCell } from "../data/cell";
import type { RunRow } from "../data/types";
import { formatCost, formatCount, formatDuration } from "../format";
import { Highlight } from "../ui/Highlight";
import { StatusIcon } from "../ui/Status";
import { type Row, startMsOf } from "./outline";
import { RunIcon } from "./RunIcon";
import { isModelCall } from "./relatives";
import type { Speech } from "./speech";

const NAME_CHARACTERS = 200;
const TAIL_CHARACTERS = 120;

export interface Timeline {
  startMs: number;
  lengthMs: number;
}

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
  const isRunning = run.status === "running";
  const offsetMs = startMsOf(run) - timeline.startMs;
  const durationMs = run.duration_ms ?? (isRunning ? timeline.lengthMs - offsetMs : undefined);
  function fold(event: Event): void {
    event.stopPropagation();
    onFold();
  }
  return (
    <>
      <div class="row-label" data-is-faint={isPlumbing || (search !== "" && match === undefined)}>
        {row.children.count > 0 ? (
          <span class="row-arrow" aria-hidden="true" onClick={fold}>
            <ChevronRight />
          </span>
        ) : (
          <span class="row-arrow" />
        )}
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
          <span class="row-note truncate">
            <Highlight text={match || (run.is_error_origin ? run.error : run.model) || ""} search={search} />
          </span>
        )}
      </div>
      <span class="row-tokens" data-is-sum={!run.usage}>
        {usage?.total_tokens != null && formatCount(usage.total_tokens)}
        {usage?.total_tokens != null && <span class="visually-hidden"> tokens</span>}
      </span>
      <span class="row-cost" data-is-sum={!run.usage}>
        {usage?.cost != null && formatCost(usage.cost)}
      </span>
      <span class="row-duration">{formatDuration(durationMs)}</span>
      <div class="row-track">
        <div
          class="row-bar"
          data-kind={run.run_type}
          data-status={run.is_error_origin || run.status !== "error" ? run.status : "ok"}
          style={{
            "--start": share(offsetMs, timeline.lengthMs),
            "--length": share(durationMs ?? timeline.lengthMs - offsetMs, timeline.lengthMs),
            "--wait": share(run.time_to_first_token_ms ?? 0, durationMs ?? 0),
          }}
        />
      </div>
    </>
  );
}

const share = (part: number, whole: number): string =>
  `${whole > 0 ? Math.max(0, (part / whole) * 100) : 0}%`;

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
