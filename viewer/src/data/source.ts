import { parseExactly } from "../content/json";
import { download } from "../ui/download";
import { ApiError, getJson, request } from "./http";
import { type Listener, type Scope, watch } from "./live";
import { savedData } from "./place";
import type { NewFeedback, RunEntry, RunRow, Tree } from "./types";

/** Stretches of a tree's runs, by digest. */
export type Blocks = Map<string, RunRow[]>;

/** What it takes to show a trace, from a server or from a saved file. An unknown trace is a 404. */
export interface Source {
  /** With `held`, which it keeps up to date, only the runs that are not there are fetched. */
  tree(traceId: string, signal?: AbortSignal, held?: Blocks): Promise<Tree>;
  /** Without `spanIds`, every run of the trace. */
  bodies(traceId: string, spanIds?: readonly string[], signal?: AbortSignal): Promise<RunEntry[]>;
  /** By span id, what each open model run has said so far. */
  texts(traceId: string, signal?: AbortSignal): Promise<Record<string, string>>;
  watch(scope: Scope, listener: Listener): () => void;
  /** A saved file has none. */
  actions?: Actions;
}

export interface Actions {
  addFeedback(feedback: NewFeedback): Promise<void>;
  deleteTrace(traceId: string): Promise<void>;
  /** Downloads the trace as one HTML file that opens offline. */
  saveHtml(traceId: string): Promise<void>;
}

interface Saved {
  version: 1;
  tree: Tree;
  runs: RunEntry[];
  texts: Record<string, string>;
}

const tracePath = (traceId: string) => `api/traces/${encodeURIComponent(traceId)}`;

// Proxies refuse addresses above 8 KB.
const MOST_NAMED_BLOCKS = 320;

async function treeByBlocks(traceId: string, held: Blocks, signal?: AbortSignal): Promise<Tree> {
  type Reply = Omit<Tree, "runs"> & { blocks: { digest: string; runs?: RunRow[] }[] };
  const have = [...held.keys().take(MOST_NAMED_BLOCKS)];
  const { blocks, ...rest } = await getJson<Reply>(`${tracePath(traceId)}/blocks`, { have }, signal);
  const before = new Map(held);
  held.clear();
  for (const { digest, runs } of blocks) held.set(digest, runs ?? before.get(digest) ?? []);
  return { ...rest, runs: [...held.values()].flat() };
}

const server: Source = {
  tree: (traceId, signal, held) =>
    held ? treeByBlocks(traceId, held, signal) : getJson(tracePath(traceId), {}, signal),
  async bodies(traceId, spanIds, signal) {
    if (spanIds?.length === 0) return [];
    const response = await request(`${tracePath(traceId)}/bodies`, { span_id: spanIds }, { signal });
    return parseExactly<{ runs: RunEntry[] }>(await response.text()).runs;
  },
  texts: (traceId, signal) => getJson(`${tracePath(traceId)}/texts`, {}, signal),
  watch,
  actions: {
    async addFeedback(feedback) {
      const headers = { "Content-Type": "application/json" };
      await request("api/feedback", {}, { method: "POST", headers, body: JSON.stringify(feedback) });
    },
    async deleteTrace(traceId) {
      await request(tracePath(traceId), {}, { method: "DELETE" });
    },
    async saveHtml(traceId) {
      download(await (await request(`${tracePath(traceId)}/html`)).blob(), `trace-${traceId}.html`);
    },
  },
};

function fileSource({ tree, runs, texts }: Saved): Source {
  return {
    async tree(traceId) {
      if (traceId !== tree.trace.trace_id) throw new ApiError(404, "This file holds another trace.");
      return tree;
    },
    async bodies(_, spanIds) {
      const wanted = new Set(spanIds);
      return spanIds ? runs.filter((run) => wanted.has(run.span_id)) : runs;
    },
    texts: async () => texts,
    watch: () => () => {},
  };
}

/** Set in a page that was saved as a file, where links to other views lead nowhere. */
export const saved: Saved | null = savedData && parseExactly(savedData.textContent);
export const source: Source = saved ? fileSource(saved) : server;
