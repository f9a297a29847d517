import type { ComponentChildren } from "preact";
import { fieldsOf } from "../content/json";
import type { RunRow } from "../data/types";
import { formatCost, formatCount, formatDuration, formatTime, plural } from "../format";

const DETAIL_NAMES = new Map([
  ["cache_read", "cached"],
  ["cache_creation", "written to cache"],
]);

function Fact({ name, note, children }: { name: string; note?: string; children: ComponentChildren }) {
  return (
    <div>
      <dt>{name}</dt>
      <dd class="truncate">{children}</dd>
      {note && <dd class="fact-note">{note}</dd>}
    </div>
  );
}

export function RunFacts({ run, finishReason }: { run: RunRow; finishReason?: string }) {
  const usage = run.total_usage ?? run.usage ?? {};
  const unpriced = Number(usage.unpriced_calls ?? 0);
  return (
    <dl class="facts">
      {run.duration_ms == null ? (
        <Fact name="Started">{formatTime(run.start_time)}</Fact>
      ) : (
        <Fact name="Duration">{formatDuration(run.duration_ms)}</Fact>
      )}
      {run.time_to_first_token_ms != null && (
        <Fact name="First token">{formatDuration(run.time_to_first_token_ms)}</Fact>
      )}
      {usage.input_tokens != null && (
        <Fact name="Tokens in" note={details(usage.input_token_details)}>
          {formatCount(usage.input_tokens)}
        </Fact>
      )}
      {usage.output_tokens != null && (
        <Fact name="Tokens out" note={details(usage.output_token_details)}>
          {formatCount(usage.output_tokens)}
        </Fact>
      )}
      {usage.total_tokens != null && usage.input_tokens == null && usage.output_tokens == null && (
        <Fact name="Tokens">{formatCount(usage.total_tokens)}</Fact>
      )}
      {(usage.cost != null || usage.total_tokens != null) && (
        <Fact
          name="Cost"
          note={usage.cost != null && unpriced ? `+ ${plural(unpriced, "unpriced call")}` : ""}
        >
          {usage.cost == null ? <span class="faint">Unknown</span> : formatCost(usage.cost)}
        </Fact>
      )}
      {run.model && <Fact name="Model">{run.model}</Fact>}
      {finishReason && <Fact name="Finish reason">{finishReason.slice(0, 80)}</Fact>}
    </dl>
  );
}

function details(counts: unknown): string {
  return Object.entries(fieldsOf(counts))
    .filter(([, count]) => typeof count === "number" && count > 0)
    .map(
      ([name, count]) =>
        `${formatCount(Number(count))} ${DETAIL_NAMES.get(name) ?? name.replaceAll("_", " ")}`,
    )
    .join(", ");
}
