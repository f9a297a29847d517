import { useEffect, useMemo, useState } from "preact/hooks";
import { useLive, useLoad } from "../data/hooks";
import { ApiError } from "../data/http";
import { type Blocks, saved, source } from "../data/source";
import { structureOf } from "./outline";
import { Speech } from "./speech";

const LEAST_REST_MS = 40;
const LARGE_TREE_RUNS = 500;
// A run becomes abandoned by silence, which the live feed cannot report.
const RECHECK_MS = 5000;

/** A trace that follows the store, with what its open model runs are saying. */
export function useLiveTree(traceId: string) {
  const speech = useMemo(() => new Speech(saved?.texts), [traceId]);
  const pace = useMemo<{ restUntil: number; held?: Blocks }>(() => ({ restUntil: 0 }), [traceId]);
  const { data, error, reload } = useLoad(
    async (signal) => {
      const rest = pace.restUntil - performance.now();
      if (rest > 0) await new Promise((resolve) => setTimeout(resolve, rest));
      const began = performance.now();
      const tree = await source.tree(traceId, signal, pace.held);
      if (tree.runs.length > LARGE_TREE_RUNS) pace.held ??= new Map();
      const structure = structureOf(tree);
      // A huge tree that keeps growing gets a third of the server's time at most.
      const ended = performance.now();
      pace.restUntil = ended + Math.max(LEAST_REST_MS, 2 * (ended - began));
      return { tree, structure };
    },
    [traceId],
  );

  const [isConnected, setConnected] = useState(false);
  useLive(
    { trace_id: traceId },
    {
      onConnect: (isFirst) => (isFirst ? setConnected(true) : reload()),
      onChanges: ({ traces = [], deleted = [] }) => traces.length + deleted.length > 0 && reload(),
      onText: (piece) => speech.hear(piece),
    },
  );

  // An ended trace is not loaded a second time for what might have changed before the feed began.
  const mayChange = data ? data.structure.isRunning : error !== undefined;
  useEffect(() => {
    if (!mayChange || saved) return;
    if (isConnected) reload();
    const timer = setInterval(reload, RECHECK_MS);
    return () => clearInterval(timer);
  }, [mayChange, isConnected, reload]);

  const isGone = error instanceof ApiError && error.status === 404;
  return { loaded: isGone ? undefined : data, error, reload, speech };
}
