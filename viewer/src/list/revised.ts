import type { Changes, Trace } from "../data/types";

/** The same traces as they are after `changes`. */
export function revised(traces: Trace[], changes: Changes): Trace[] {
  const deleted = new Set(changes.deleted.map(({ trace_id }) => trace_id));
  const changed = new Map(changes.traces.map((trace) => [trace.trace_id, trace]));
  return traces
    .filter(({ trace_id }) => !deleted.has(trace_id))
    .map((trace) => {
      const now = changed.get(trace.trace_id);
      return now ? { ...now, match: trace.match } : trace;
    });
}
