/** What can be charted, and how it can be split. */

import type { Group } from "../data/types";
import { formatCost, formatCount, formatDuration, formatPercent, formatShortCount } from "../format";

type Read = (group: Group) => number | null;

export interface Measure {
  title: string;
  /** Counts and costs are stacked bars. Percentiles cannot be added, and are lines. */
  kind: "count" | "cost" | "percentile";
  format(value: number | null): string;
  /** The one figure of the whole period, and of each series when the chart is split. */
  read: Read;
  /** A note beside that figure. */
  note(total: Group): string;
  /** The series of a chart that is not split. */
  parts: [label: string, color: string, read: Read][];
  /** Added to the filters of a click. */
  leadsTo?: Record<string, string>;
}

export const tokensOf = (group: Group): number => group.input_tokens + group.output_tokens;

export function measuresOf({ counted, of }: Split): Measure[] {
  return [
    {
      title: counted,
      kind: "count",
      format: formatCount,
      read: (group) => group.count,
      note: () => "",
      parts: [[counted, "indigo", (group) => group.count]],
    },
    {
      title: "Errors",
      kind: "count",
      format: formatCount,
      read: (group) => group.errors,
      note: (total) => `${formatPercent(total.error_rate)} of ${counted.toLowerCase()}`,
      parts: [["Errors", "danger", (group) => group.errors]],
      leadsTo: of === "runs" ? { has_error: "true" } : { status: "error" },
    },
    {
      title: "Cost",
      kind: "cost",
      format: formatCost,
      read: (group) => group.cost,
      note: (total) =>
        total.unpriced_calls ? `without ${formatCount(total.unpriced_calls)} of unknown price` : "",
      parts: [["Cost", "amber", (group) => group.cost]],
    },
    {
      title: "Latency",
      kind: "percentile",
      format: formatDuration,
      read: (group) => group.p50_ms,
      note: (total) => `median, and ${formatDuration(total.p95_ms)} p95`,
      parts: [
        ["Median", "indigo", (group) => group.p50_ms],
        ["p95", "pink", (group) => group.p95_ms],
      ],
    },
    {
      title: "Time to first token",
      kind: "percentile",
      format: formatDuration,
      read: (group) => group.first_token_p50_ms,
      note: (total) =>
        total.first_token_p95_ms == null ? "" : `median, and ${formatDuration(total.first_token_p95_ms)} p95`,
      parts: [
        ["Median", "indigo", (group) => group.first_token_p50_ms],
        ["p95", "pink", (group) => group.first_token_p95_ms],
      ],
    },
    {
      title: "Tokens",
      kind: "count",
      format: formatShortCount,
      read: tokensOf,
      note: (total) =>
        `${formatShortCount(total.input_tokens)} in, ${formatShortCount(total.output_tokens)} out`,
      parts: [
        ["Input", "teal", (group) => group.input_tokens],
        ["Output", "indigo", (group) => group.output_tokens],
      ],
    },
  ];
}

export interface Split {
  label: string;
  /** Both the key of the statistics and the filter that picks one of its values. */
  by: "model" | "name" | null;
  of: "traces" | "runs";
  counted: string;
}

export const UNSPLIT: Split = { label: "Total", by: null, of: "traces", counted: "Traces" };

/** By the value of `by` in the URL. */
export const SPLITS = new Map<string, Split>([
  ["", UNSPLIT],
  ["model", { label: "Model", by: "model", of: "runs", counted: "Model calls" }],
  ["name", { label: "Trace name", by: "name", of: "traces", counted: "Traces" }],
  ["run", { label: "Run name", by: "name", of: "runs", counted: "Runs" }],
]);
