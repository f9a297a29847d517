import { EventSourceParserStream } from "eventsource-parser/stream";
import { Cell } from "./cell";
import { ApiError, request } from "./http";
import type { Changes, TextPiece } from "./types";

export interface Scope {
  project?: string | null;
  trace_id?: string;
}

export interface Listener {
  /** From now on nothing is missed. What changed before may have been, so load again what could change. */
  onConnect?(isFirst: boolean): void;
  onChanges?(changes: Changes): void;
  /** Only with a `trace_id`. */
  onText?(piece: TextPiece): void;
}

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 3000;
const LONGEST_SILENCE_MS = 40_000; // the server sends a comment every 15 s
const REFUSALS = [400, 403];

export const connection = new Cell<"idle" | "live" | "lost">("idle");

/** Follows the live feed, through any number of lost connections, until the result is called. */
export function watch(scope: Scope, listener: Listener): () => void {
  let current = new AbortController();
  let isFirst = true;
  let retryMs = FIRST_RETRY_MS;

  async function listen(signal: AbortSignal): Promise<void> {
    // A connection that breaks on the way, as when a laptop sleeps, may never say so.
    const silence = new AbortController();
    let timer = 0;
    function heard(): void {
      clearTimeout(timer);
      timer = window.setTimeout(() => silence.abort(), LONGEST_SILENCE_MS);
    }
    const init = { signal: AbortSignal.any([signal, silence.signal]), cache: "no-store" } as const;
    const { body } = await request("api/live", { ...scope }, init);
    if (!body) return;
    connection.set("live");
    listener.onConnect?.(isFirst);
    const parser = new EventSourceParserStream({ onComment: heard });
    const frames = body.pipeThrough(new TextDecoderStream()).pipeThrough(parser).getReader();
    for (let frame = await frames.read(); !frame.done; frame = await frames.read()) {
      heard();
      retryMs = FIRST_RETRY_MS;
      if (frame.value.event === "changes") listener.onChanges?.(JSON.parse(frame.value.data));
      if (frame.value.event === "text") listener.onText?.(JSON.parse(frame.value.data));
    }
  }

  async function follow(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const error: unknown = await listen(signal).catch((reason) => reason);
      isFirst = false;
      if (signal.aborted) return;
      // The view's own query is refused too, and says why.
      if (error instanceof ApiError && REFUSALS.includes(error.status)) return connection.set("idle");
      connection.set("lost");
      await new Promise((resolve) => setTimeout(resolve, retryMs));
      retryMs = Math.min(retryMs * 2, LAST_RETRY_MS);
    }
  }

  // A browser opens six connections to a server at most, so hidden tabs give theirs up.
  function restart(): void {
    current.abort();
    current = new AbortController();
    if (document.hidden) isFirst = false;
    else void follow(current.signal);
  }

  restart();
  document.addEventListener("visibilitychange", restart);
  return () => {
    document.removeEventListener("visibilitychange", restart);
    current.abort();
    connection.set("idle");
  };
}
