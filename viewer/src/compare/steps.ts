import { parseExactly } from "../content/json";
import { getJson, request } from "../data/http";
import type { RunRow, Trace } from "../data/types";
import { isPlumbing } from "../trace/plumbing";

/** A side that has nothing at the path is left out. So are both, in a step of a whole comparison. */
export interface Difference {
  path: string;
  a?: unknown;
  b?: unknown;
}

export interface Step {
  change: "same" | "changed" | "removed" | "added";
  depth: number;
  a: RunRow | null;
  b: RunRow | null;
  differences: Difference[];
}

export interface Comparison {
  a: Trace;
  b: Trace;
  steps: Step[];
}

export const CHANGE_LABELS = { same: "Same", changed: "Changed", removed: "Only in A", added: "Only in B" };

export const runOf = (step: Step): RunRow => (step.b ?? step.a) as RunRow;
export const keyOf = (step: Step): string => `${step.a?.span_id ?? ""}-${step.b?.span_id ?? ""}`;
export const usageOf = (run: RunRow | null) => run?.total_usage ?? run?.usage;

export function loadComparison(a: string, b: string, signal: AbortSignal): Promise<Comparison> {
  return getJson("api/compare", { a, b }, signal);
}

export async function loadDifferences(a: RunRow, b: RunRow, signal: AbortSignal): Promise<Difference[]> {
  const query = { a: a.trace_id, b: b.trace_id, a_span_id: a.span_id, b_span_id: b.span_id };
  const response = await request("api/compare/runs", query, { signal });
  return parseExactly<{ differences: Difference[] }>(await response.text()).differences;
}

export interface Placed {
  step: Step;
  level: number;
  position: number;
  siblings: { count: number };
}

/** The steps that are plumbing in each trace that has them. */
export function plumbingOf(steps: Step[]): Set<Step> {
  const path: Step[] = [];
  return new Set(
    steps.filter((step, index) => {
      path[step.depth] = step;
      const isLeaf = (steps[index + 1]?.depth ?? 0) <= step.depth;
      const parent = path[step.depth - 1];
      return [step.a, step.b].every((run) => !run || isPlumbing(run, parent && runOf(parent), isLeaf));
    }),
  );
}

/** Without `showsSame`, a step that is the same stays only above one that is not. */
export function placed(steps: Step[], hidden: ReadonlySet<Step>, showsSame: boolean): Placed[] {
  const kept = [];
  let wantedAbove = 0;
  for (const step of steps.toReversed()) {
    const isWanted = !hidden.has(step) && (showsSame || step.change !== "same");
    if (!isWanted && step.depth >= wantedAbove && step.depth > 0) continue;
    kept.push(step);
    wantedAbove = step.depth;
  }
  // By depth, where the next step goes. A hidden step's children take its place.
  const families = [{ level: 0, count: 0 }];
  return kept.reverse().flatMap((step) => {
    const siblings = families[step.depth] ?? { level: 0, count: 0 };
    families[step.depth + 1] = hidden.has(step) ? siblings : { level: siblings.level + 1, count: 0 };
    if (hidden.has(step)) return [];
    siblings.count += 1;
    return [{ step, siblings, level: siblings.level, position: siblings.count }];
  });
}
