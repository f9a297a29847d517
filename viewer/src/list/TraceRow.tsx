import { CornerDownRight, TriangleAlert } from "lucide-preact";
import { useMemo } from "preact/hooks";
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
import { href, isPlainClick, Link, navigate } from "../router";
import { Highlight } from "../ui/Highlight";
import { StatusIcon } from "../ui/Status";

interface Props {
  trace: Trace;
  search: string | null;
  showsProject: boolean;
  longestMs: number;
  isPicked: boolean;
  pick(traceId: string): void;
}

export function TraceRow(props: Props) {
  // The same element is not compared again, which keeps a list of thousands of rows quick.
  return useMemo(() => <Row {...props} />, Object.values(props));
}

function Row({ trace, search, showsProject, longestMs, isPicked, pick }: Props) {
  const { match, input_preview: input, output_preview: output } = trace;
  const to = href(`/traces/${trace.trace_id}`, { run: match?.span_id });
  const share = Math.min(1, (trace.duration_ms ?? 0) / longestMs) || 0;

  function open(event: MouseEvent): void {
    if ((event.target as Element).closest("a, label") || getSelection()?.toString()) return;
    if (isPlainClick(event)) navigate(to);
    else window.open(to);
  }

  return (
    <tr class={isPicked ? "picked" : undefined} onClick={open}>
      <td class="cell-pick">
        <label>
          <input
            type="checkbox"
            aria-label={`Compare ${trace.name} of ${formatTime(trace.start_time)}`}
            checked={isPicked}
            onChange={() => pick(trace.trace_id)}
          />
        </label>
      </td>
      <td class="cell-name">
        <StatusIcon status={trace.status} />
        <Link class="row-link truncate" href={to} title={trace.name}>
          <Highlight text={trace.name || "(no name)"} search={search} />
        </Link>
        {trace.error_count > 0 && trace.status !== "error" && (
          <span
            class="badge warning"
            role="img"
            title={`${plural(trace.error_count, "run")} failed`}
            aria-label={`${plural(trace.error_count, "run")} failed`}
          >
            <TriangleAlert />
            {trace.error_count}
          </span>
        )}
      </td>
      {showsProject && <td class="cell-project truncate faint">{trace.project}</td>}
      <td class="cell-input truncate" title={input}>
        <Highlight text={input} search={search} />
      </td>
      <td class="cell-output">
        <span class={`truncate ${trace.status === "error" ? "danger" : "muted"}`} title={output}>
          <Highlight text={output} search={search} />
        </span>
        <Scores feedback={trace.feedback} />
      </td>
      <td class="cell-runs number muted">{formatCount(trace.run_count)}</td>
      <td class="cell-duration number">
        {formatDuration(trace.duration_ms)}
        <span class="meter">
          <span style={{ width: `${share * 100}%` }} />
        </span>
      </td>
      <td
        class="cell-tokens number"
        title={
          trace.total_tokens == null
            ? undefined
            : `${formatCount(trace.input_tokens)} in, ${formatCount(trace.output_tokens)} out`
        }
      >
        {formatCount(trace.total_tokens)}
      </td>
      <td
        class="cell-cost number"
        title={
          trace.unpriced_calls
            ? `Without ${plural(trace.unpriced_calls, "call")} of unknown price`
            : undefined
        }
      >
        {formatCost(trace.cost)}
        {trace.cost != null && trace.unpriced_calls > 0 && "+"}
      </td>
      <td class="cell-time number muted">
        <time dateTime={trace.start_time} title={formatFullTime(trace.start_time)}>
          {formatTime(trace.start_time)}
        </time>
      </td>
      {match && (
        <td class="cell-match">
          <CornerDownRight />
          <span class="badge">
            <span class="truncate">{match.name}</span>
          </span>
          <span class="truncate">
            <Highlight text={match.text} search={search} />
          </span>
        </td>
      )}
    </tr>
  );
}

const MOST_SCORES = 2;

export function Scores({ feedback }: { feedback: Trace["feedback"] }) {
  const scores = Object.entries(feedback).map(([key, score]) =>
    score == null ? key : `${key} ${formatScore(score)}`,
  );
  const rest = scores.splice(MOST_SCORES);
  return (
    <>
      {scores.map((score) => (
        <span key={score} class="badge score" title={`Feedback: ${score}`}>
          <span class="truncate">{score}</span>
        </span>
      ))}
      {rest.length > 0 && (
        <span class="badge score" title={rest.join("\n")}>
          +{rest.length}
        </span>
      )}
    </>
  );
}
