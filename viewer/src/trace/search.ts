import { useEffect, useMemo, useState } from "preact/hooks";
import { useLoad } from "../data/hooks";
import { queries } from "../data/queries";
import { saved } from "../data/source";
import type { RunEntry } from "../data/types";
import { searchTerms } from "../ui/Highlight";
import type { Structure } from "./outline";

/** By span id, a stretch of the run's text around the match. It is empty where the run's name matches. */
export type Matches = Map<string, string>;

const PAGE_RUNS = 1000;
const LEAD_CHARACTERS = 16;
const STRETCH_CHARACTERS = 200;

/** Names match at once. The runs' text is searched by the store, or in a saved file here. */
export function useSearch(traceId: string, structure: Structure, search: string, showsPlumbing: boolean) {
  const terms = useMemo(() => searchTerms(search.toLowerCase()), [search]);
  const [early, setEarly] = useState<{ terms: string[]; found: Matches }>();
  const {
    data: all,
    error,
    reload,
  } = useLoad(
    async (signal) => {
      if (terms.length === 0) return undefined;
      if (saved) return searchSaved(saved.runs, terms);
      return searchStore(traceId, terms, signal, (found) => setEarly({ terms, found }));
    },
    [traceId, search],
    500,
  );
  const data = all ?? (early?.terms === terms ? early.found : undefined);
  const hasLoaded = all !== undefined;
  useEffect(() => void (hasLoaded && reload()), [structure]);

  const matches = useMemo(() => {
    if (terms.length === 0) return undefined;
    // Plumbing passes on the text of the runs around it, so it counts only where nothing else matches.
    const own = [...(data ?? [])].filter(
      ([span]) => showsPlumbing || !structure.bySpan.get(span)?.isPlumbing,
    );
    const found: Matches = new Map(own.length > 0 ? own : data);
    for (const { run } of structure.nodes) {
      const label = `${run.name} ${run.model ?? ""}`.toLowerCase();
      if (terms.every((term) => label.includes(term))) found.set(run.span_id, "");
    }
    return found;
  }, [structure, terms, data, showsPlumbing]);
  return { matches, error, isSearching: terms.length > 0 && !all && !error };
}

/** A common word in a huge trace takes many pages, so `report` gets what is found so far. */
async function searchStore(
  traceId: string,
  terms: string[],
  signal: AbortSignal,
  report: (found: Matches) => void,
) {
  const q = terms.join(" ");
  const found: Matches = new Map();
  let cursor: string | null = null;
  do {
    const page = await queries.runs({ trace_id: traceId, q, limit: PAGE_RUNS, cursor }, signal);
    for (const run of page.items) found.set(run.span_id, around(run.match?.text ?? "", terms));
    cursor = page.next;
    if (cursor) report(new Map(found));
  } while (cursor);
  return found;
}

function searchSaved(runs: RunEntry[], terms: string[]): Matches {
  const found: Matches = new Map();
  for (const run of runs) {
    const text = wordsOf([run.inputs, run.outputs, run.error, run.events, run.name, run.tags, run.metadata]);
    const lower = text.toLowerCase();
    if (terms.every((term) => lower.includes(term))) found.set(run.span_id, around(text, terms));
  }
  return found;
}

function wordsOf(value: unknown): string {
  return typeof value === "object"
    ? Object.values(value ?? {})
        .map(wordsOf)
        .join(" ")
    : String(value ?? "");
}

/** A row is narrow, so the match comes near its start. */
function around(text: string, terms: string[]): string {
  const lower = text.toLowerCase();
  const first = terms.map((term) => lower.indexOf(term)).find((at) => at >= 0) ?? 0;
  const lead = Math.max(0, first - LEAD_CHARACTERS);
  const start = lead && lead + text.slice(lead, first).indexOf(" ") + 1;
  return (start ? "…" : "") + text.slice(start, start + STRETCH_CHARACTERS).toWellFormed();
}
