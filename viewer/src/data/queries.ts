/** What only a server can answer. Each query takes the store's filters, and `limit` and `cursor`. */

import { getJson, type Query } from "./http";
import type { Group, Located, Page, Project, RunRow, Thread, Trace } from "./types";

function paged<T>(path: string, key: string) {
  return async (query: Query, signal?: AbortSignal): Promise<Page<T>> => {
    const body = await getJson<Record<string, unknown>>(path, query, signal);
    return { items: body[key] as T[], next: (body.next as string | undefined) ?? null };
  };
}

export const queries = {
  traces: paged<Trace>("api/traces", "traces"),
  runs: paged<RunRow>("api/runs", "runs"),
  threads: paged<Thread>("api/threads", "threads"),
  stats: paged<Group>("api/stats", "groups"),
  projects: async (signal?: AbortSignal) =>
    (await getJson<{ projects: Project[] }>("api/projects", {}, signal)).projects,
  locate: async (prefix: string, signal?: AbortSignal) =>
    (await getJson<{ found: Located[] }>("api/locate", { prefix }, signal)).found,
};
