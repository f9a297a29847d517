/** The store's filters. The URL spells them as the API does, and the server reads their values. */

import { RUN_TYPES } from "../data/types";
import { formatTime } from "../format";

export const LABELS = {
  q: "Search",
  project: "Project",
  since: "From",
  until: "Before",
  status: "Status",
  has_error: "Contains an error",
  name: "Run name",
  run_type: "Run type",
  model: "Model",
  tag: "Tag",
  metadata: "Metadata",
  thread: "Thread",
  user: "User",
  feedback: "Feedback key",
  min_duration_ms: "Duration ≥",
  max_duration_ms: "Duration ≤",
  min_tokens: "Tokens ≥",
  max_tokens: "Tokens ≤",
  min_cost: "Cost ≥",
  max_cost: "Cost ≤",
  min_score: "Score ≥",
  max_score: "Score ≤",
  trace_id: "Trace",
};

export type FilterName = keyof typeof LABELS;

export const PERIODS = new Map([
  ["15m", "Last 15 minutes"],
  ["1h", "Last hour"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
]);

export const RUN_TYPE_CHOICES = RUN_TYPES.map((type) => [type, type.replace("_", " ")] as const);

/** Without a view's own parameters, and whatever a chat or mail program added to the link. */
export function filtersOf(params: URLSearchParams): URLSearchParams {
  return new URLSearchParams([...params].filter(([name, value]) => value && Object.hasOwn(LABELS, name)));
}

/** Whether anything but the project limits the view. */
export function isFiltered(filters: URLSearchParams): boolean {
  return filters.keys().some((name) => name !== "project");
}

/** The moment that an ISO 8601 time with a zone names. Ages and local spellings are left to the server. */
export function exactTime(text: string | null): number | undefined {
  return (text && /T.*(Z|[+-]\d\d:\d\d)$/.test(text) && Date.parse(text)) || undefined;
}

export function shownValue(name: string, value: string): string {
  const time = name === "since" || name === "until" ? exactTime(value) : undefined;
  if (time) return formatTime(time);
  return name.endsWith("_ms") && Number.isFinite(Number(value)) ? `${value} ms` : value;
}
