import { ArrowRight, GitCompareArrows, Pause, Play, X } from "lucide-preact";
import { useCallback, useState } from "preact/hooks";
import { useCell } from "../data/cell";
import { useLive, useLoad, useRecheck } from "../data/hooks";
import { connection } from "../data/live";
import { queries } from "../data/queries";
import { FilterBar, NoMatches } from "../filters/FilterBar";
import { filtersOf, isFiltered } from "../filters/fields";
import { href, Link, useRoute, useTitle } from "../router";
import { FirstTrace } from "./FirstTrace";
import { ListFrame } from "./ListFrame";
import { revised } from "./revised";
import { TraceRow } from "./TraceRow";
import { useLiveList } from "./useLiveList";

const COLUMNS = {
  name: "Name",
  project: "Project",
  input: "Input",
  output: "Output",
  runs: "Runs",
  duration: "Duration",
  tokens: "Tokens",
  cost: "Cost",
  time: "Started",
};

export function TracesView() {
  useTitle("Traces");
  const filters = filtersOf(useRoute().params);
  const [project, search] = [filters.get("project"), filters.get("q")];
  const [isPaused, setPaused] = useState(false);
  const [picked, setPicked] = useState<string[]>([]);
  const list = useLiveList(
    "traces",
    queries.traces,
    filters,
    (trace) => trace.trace_id,
    isPaused || picked.length > 0,
  );
  useLive(
    { project },
    {
      onConnect: list.refresh,
      onChanges(changes) {
        if (changes.traces.length + changes.deleted.length === 0) return;
        list.revise((traces) => revised(traces, changes));
        list.refresh();
      },
    },
  );
  const pick = useCallback(
    (id: string) =>
      setPicked((ids) => (ids.includes(id) ? ids.filter((other) => other !== id) : [...ids.slice(-1), id])),
    [],
  );

  const isLive = useCell(connection) === "live";
  const traces = list.items ?? [];
  useRecheck(
    traces.some((trace) => trace.status === "running"),
    list.refresh,
  );
  const showsProject = traces.some((trace) => trace.project !== traces[0]?.project);
  const longestMs = traces.reduce((most, trace) => Math.max(most, trace.duration_ms ?? 0), 0);

  return (
    <>
      <h1 class="visually-hidden">Traces</h1>
      <FilterBar filters={filters}>
        {isLive && !isPaused && <span class="live-mark">Live</span>}
        <button
          type="button"
          class="button quiet"
          title={isPaused ? "Show new traces as they come" : "Keep new traces from moving the list"}
          onClick={() => setPaused(!isPaused)}
        >
          {isPaused ? <Play /> : <Pause />}
          {isPaused ? "Resume" : "Pause"}
        </button>
      </FilterBar>
      {search && /^[\da-f-]{8,36}$/i.test(search) && <FoundById prefix={search.toLowerCase()} />}
      <ListFrame
        list={list}
        what="traces"
        empty={isFiltered(filters) ? <NoMatches what="traces" /> : <FirstTrace project={project} />}
      >
        <table class="traces" aria-label="Traces">
          <thead>
            <tr>
              <th class="cell-pick">
                <span class="visually-hidden">Compare</span>
              </th>
              {Object.entries(COLUMNS)
                .filter(([column]) => showsProject || column !== "project")
                .map(([column, label]) => (
                  <th key={column} class={`cell-${column}`}>
                    {label}
                  </th>
                ))}
            </tr>
          </thead>
          <tbody>
            {traces.map((trace) => (
              <TraceRow
                key={trace.trace_id}
                trace={trace}
                search={search}
                showsProject={showsProject}
                longestMs={longestMs}
                isPicked={picked.includes(trace.trace_id)}
                pick={pick}
              />
            ))}
          </tbody>
        </table>
      </ListFrame>
      <div aria-live="polite">
        {picked.length > 0 && <PickBar picked={picked} clear={() => setPicked([])} />}
      </div>
    </>
  );
}

function PickBar({ picked: [a, b], clear }: { picked: string[]; clear(): void }) {
  return (
    <div class="overlay pick-bar">
      {b ? "Two traces picked" : "Pick one more trace to compare"}
      {b && (
        <Link class="button primary" href={href("/compare", { a, b })}>
          <GitCompareArrows />
          Compare
        </Link>
      )}
      <button type="button" class="button quiet square" aria-label="Clear the picks" onClick={clear}>
        <X />
      </button>
    </div>
  );
}

/** A search that is the start of an id, as pasted from a log, leads to its trace or run. */
function FoundById({ prefix }: { prefix: string }) {
  const { data = [] } = useLoad((signal) => queries.locate(prefix, signal), [prefix]);
  return data.map(({ trace_id, span_id }) => (
    <Link key={trace_id + span_id} class="found-by-id" href={href(`/traces/${trace_id}`, { run: span_id })}>
      <ArrowRight />
      Open {span_id ? "run" : "trace"} <code class="truncate">{span_id ?? trace_id}</code>
    </Link>
  ));
}
