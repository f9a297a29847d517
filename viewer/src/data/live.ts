import { EventSourceParserStream } from "eventsource-parser/stream";
import { Cell } from "./cell";
import { request } from "./http";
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

export const connection = new Cell<"idle" | "live" | "lost">("idle");

/** Follows the live feed, through any number of lost connections, until the result is called. */
export function watch(scope: Scope, listener: Listener): () => void {
  let current = new AbortController();
  let isFirst = true;

  async function follow(signal: AbortSignal): Promise<void> {
    let retryMs = FIRST_RETRY_MS;
    while (!signal.aborted) {
      try {
        const { body } = await request("api/live", { ...scope }, { signal, cache: "no-store" });
        if (!body) return;
        connection.set("live");
        listener.onConnect?.(isFirst);
        isFirst = false;
        const frames = body
          .pipeThrough(new TextDecoderStream())
          .pipeThrough(new EventSourceParserStream())
          .getReader();
        for (let frame = await frames.read(); !frame.done; frame = await frames.read()) {
          retryMs = FIRST_RETRY_MS;
          if (frame.value.event === "changes") listener.onChanges?.(JSON.parse(frame.value.data));
          if (frame.value.event === "text") listener.onText?.(JSON.parse(frame.value.data));
        }
      } catch {
        // However the feed ended, the remedy is to connect again.
      }
      if (signal.aborted) return;
      isFirst = false;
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
