import { useCallback, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Listener, Scope } from "./live";
import { source } from "./source";

export interface Loaded<T> {
  /** Stays through a reload, even one that fails, and goes when the keys change. */
  data: T | undefined;
  error: Error | undefined;
  /** Safe to call on every change: calls during a load become one more load after it. */
  reload(): void;
}

/** Loads now, and again when one of `keys` changes. `pauseMs` is the least rest between reloads. */
export function useLoad<T>(
  load: (signal: AbortSignal) => Promise<T>,
  keys: readonly unknown[],
  pauseMs = 0,
): Loaded<T> {
  const latest = useRef(load);
  latest.current = load;
  const job = useMemo(() => ({ stop: new AbortController(), isBusy: false, isStale: false }), keys);
  const [result, setResult] = useState<{ job?: object; data?: T; error?: Error }>({});

  const reload = useCallback(async () => {
    job.isStale = true;
    if (job.isBusy) return;
    job.isBusy = true;
    const { signal } = job.stop;
    while (job.isStale && !signal.aborted) {
      job.isStale = false;
      const outcome = await latest.current(signal).then(
        (data) => ({ data }),
        (error: Error) => ({ error }),
      );
      if (signal.aborted) return;
      setResult((old) => ({ job, data: old.job === job ? old.data : undefined, ...outcome }));
      if (pauseMs) await new Promise((resolve) => setTimeout(resolve, pauseMs));
    }
    job.isBusy = false;
  }, [job, pauseMs]);

  useLayoutEffect(() => {
    void reload();
    return () => job.stop.abort();
  }, [job, reload]);

  const { data, error } = result.job === job ? result : {};
  return { data, error, reload };
}

/** Follows the live feed while the component is shown. The listener may change at every render. */
export function useLive({ project, trace_id }: Scope, listener: Listener): void {
  const latest = useRef(listener);
  latest.current = listener;
  useLayoutEffect(
    () =>
      source.watch(
        { project, trace_id },
        {
          onConnect: (isFirst) => latest.current.onConnect?.(isFirst),
          onChanges: (changes) => latest.current.onChanges?.(changes),
          onText: (piece) => latest.current.onText?.(piece),
        },
      ),
    [project, trace_id],
  );
}

const RECHECK_MS = 10_000;

/** A run becomes `abandoned` by its program's silence, which the live feed cannot report. */
export function useRecheck(isRunning: boolean, reload: () => void): void {
  useLayoutEffect(() => {
    if (!isRunning) return;
    const timer = setInterval(reload, RECHECK_MS);
    return () => clearInterval(timer);
  }, [isRunning, reload]);
}
