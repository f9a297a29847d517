/** Asks for the statistics of a period, and lays them out over even intervals. */

import { queries } from "../data/queries";
import type { Group } from "../data/types";
import { exactTime, PERIODS } from "../filters/fields";
import { changed } from "../router";
import type { Measure, Split } from "./measures";

const UNIT_MS: Record<string, number> = { m: 60_000, h: 3_600_000, d: 86_400_000 };
const INTERVALS = [
  "1m",
  "2m",
  "5m",
  "10m",
  "30m",
  "1h",
  "2h",
  "3h",
  "6h",
  "12h",
  "1d",
  "2d",
  "7d",
  "30d",
  "365d",
];
const MOST_INTERVALS = 60;
const FEWEST_INTERVALS = 15;
const PAGE_GROUPS = 1000;
const MOST_PAGES = 10;
const MOST_NAMES = 50;
export const COLORS = ["indigo", "teal", "amber", "pink", "blue", "violet"];

const msOf = (duration: string) => Number.parseInt(duration, 10) * (UNIT_MS[duration.slice(-1)] ?? 0);
const startOf = (group: Group | undefined) => Date.parse(group?.keys[0] ?? "");

export interface Statistics {
  total: Group;
  /** The largest values of the split, or of the traces' names where there is none. */
  ranking: Group[];
  stepMs: number;
  /** Each interval's start, and its groups: one for each value of the split. */
  intervals: { startMs: number; groups: Group[] }[];
  isCut: boolean;
}

export interface Series {
  label: string;
  color: string;
  values: (number | null)[];
  /** The value of the split that it stands for. */
  key?: string | null;
}

/** Null where nothing matches. */
export async function loadStatistics(
  filters: URLSearchParams,
  { by, of }: Split,
  signal: AbortSignal,
): Promise<Statistics | null> {
  const ask = (keys: string[], limit: number, cursor?: string | null) =>
    queries.stats(changed(filters, { by: keys, of, limit, cursor }), signal);
  const since = filters.get("since") ?? "";
  const named = PERIODS.has(since) ? Date.now() - msOf(since) : exactTime(since);
  const [totals, ranking, earliest] = await Promise.all([
    by === "model" ? undefined : ask([], 1),
    ask([by ?? "name"], PAGE_GROUPS),
    named ? undefined : ask(["time:1m"], 1),
  ]);
  if (ranking.items.length === 0) return null;
  // No filter picks the runs that have a model, so their total is that of the models.
  const total = totals?.items[0] ?? ranking.items.reduce(added);

  const toMs = exactTime(filters.get("until")) ?? Date.now();
  const fromMs = named ?? Math.min(startOf(earliest?.items[0]) || toMs, toMs - FEWEST_INTERVALS * msOf("1m"));
  // Each name has a group in each interval, so many names get fewer intervals.
  const most = Math.min(MOST_INTERVALS, (MOST_PAGES * PAGE_GROUPS) / (by ? ranking.items.length : 1) - 1);
  const interval = INTERVALS.find((each) => (toMs - fromMs) / msOf(each) <= most) ?? "365d";
  const groups: Group[] = [];
  let cursor: string | null = null;
  do {
    const page = await ask([`time:${interval}`, by ?? ""], PAGE_GROUPS, cursor);
    groups.push(...page.items);
    cursor = page.next;
  } while (cursor && groups.length < MOST_PAGES * PAGE_GROUPS);

  const stepMs = msOf(interval);
  return {
    total,
    ranking: ranking.items.slice(0, MOST_NAMES),
    stepMs,
    intervals: laidOut(groups, fromMs, toMs, stepMs),
    isCut: cursor !== null,
  };
}

/** Percentiles cannot be added, and are left out. */
function added(a: Group, b: Group): Group {
  const [count, errors] = [a.count + b.count, a.errors + b.errors];
  return {
    keys: [],
    count,
    errors,
    error_rate: errors / count,
    p50_ms: null,
    p95_ms: null,
    first_token_p50_ms: null,
    first_token_p95_ms: null,
    input_tokens: a.input_tokens + b.input_tokens,
    output_tokens: a.output_tokens + b.output_tokens,
    cost: a.cost === null ? b.cost : a.cost + (b.cost ?? 0),
    unpriced_calls: a.unpriced_calls + b.unpriced_calls,
  };
}

function laidOut(groups: Group[], fromMs: number, toMs: number, stepMs: number): Statistics["intervals"] {
  // The store chooses where intervals begin.
  const originMs = startOf(groups[0]) || 0;
  const numberOf = (ms: number) => Math.floor((ms - originMs) / stepMs);
  const numbered = Map.groupBy(groups, (group) => numberOf(startOf(group)));
  const first = numberOf(fromMs);
  // A writer's clock may be ahead of this one, but one wild time must not squeeze all else aside.
  const last = Math.max(
    numberOf(toMs - 1),
    ...[...numbered.keys()].filter((each) => each - first < 2 * MOST_INTERVALS),
  );
  return Array.from({ length: last - first + 1 }, (_, index) => ({
    startMs: originMs + (first + index) * stepMs,
    groups: numbered.get(first + index) ?? [],
  }));
}

export function seriesOf({ intervals, ranking }: Statistics, measure: Measure, split: Split): Series[] {
  const along = (read: Measure["read"], has: (key: string | null | undefined) => boolean) =>
    intervals.map(({ groups }) => {
      const values = groups.filter((group) => has(group.keys[1])).flatMap((group) => read(group) ?? []);
      return values.length > 0 ? values.reduce((sum, value) => sum + value) : null;
    });
  if (!split.by)
    return measure.parts.map(([label, color, read]) => ({ label, color, values: along(read, () => true) }));

  const named = namedSeries(ranking);
  const isOther = (key: string | null | undefined) => named.every((each) => each.key !== key);
  return named
    .filter(({ key }) => key !== undefined || measure.kind !== "percentile")
    .map((each) => ({
      ...each,
      values: along(measure.read, each.key === undefined ? isOther : (key) => key === each.key),
    }));
}

/** The largest values of a split have a colour each, and the others share one. */
export function namedSeries(ranking: Group[]): Omit<Series, "values">[] {
  return ranking.slice(0, COLORS.length + 1).map(({ keys: [key] }, place) => {
    const color = COLORS[place];
    return color ? { label: key || "(none)", color, key } : { label: "Others", color: "slate" };
  });
}
