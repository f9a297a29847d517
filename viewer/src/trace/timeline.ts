import { useEffect, useState } from "preact/hooks";
import { saved } from "../data/source";
import { type Node, type Structure, startMsOf } from "./outline";

const TICK_MS = 100;

/** The stretch of time that the waterfall shows. */
export interface Timeline {
  startMs: number;
  lengthMs: number;
  /** How far an open run has come: now, while the trace is running. */
  latestMs: number;
}

export function useTimeline(structure: Structure, zoomed?: Node): Timeline {
  const isLive = structure.isRunning && !saved;
  const [, tick] = useState(0);
  useEffect(() => {
    if (!isLive) return;
    const timer = setInterval(() => tick(Date.now()), TICK_MS);
    return () => clearInterval(timer);
  }, [isLive]);
  const latestMs = Math.max(structure.endMs, isLive ? Date.now() : 0);
  const startMs = zoomed ? startMsOf(zoomed.run) : structure.startMs;
  return { startMs, latestMs, lengthMs: zoomed?.run.duration_ms ?? latestMs - startMs };
}

/** A bar's place as custom properties, cut to the timeline. Undefined where it lies outside. */
export function barOf(timeline: Timeline, startMs: number, durationMs: number, waitMs = 0) {
  const offset = startMs - timeline.startMs;
  if (offset > timeline.lengthMs || offset + durationMs < 0) return undefined;
  const from = Math.max(0, offset);
  const length = Math.min(timeline.lengthMs, offset + durationMs) - from;
  return {
    "--start": share(from, timeline.lengthMs),
    "--length": share(length, timeline.lengthMs),
    "--wait": share(offset + waitMs - from, length),
  };
}

const share = (part: number, whole: number): string =>
  `${whole > 0 ? (Math.max(0, part) / whole) * 100 : 0}%`;
