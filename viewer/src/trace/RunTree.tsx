import {
  ChevronDown,
  ChevronsDownUp,
  ChevronsUpDown,
  ChevronUp,
  CircleX,
  Search,
  ZoomIn,
  ZoomOut,
} from "lucide-preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Tree } from "../data/types";
import { formatCount, formatDuration, plural } from "../format";
import { useKeys } from "../ui/keys";
import { lineage, type Node, type Row, rowsOf, type Structure, stepFrom } from "./outline";
import { describe, RunLine } from "./RunLine";
import { useSearch } from "./search";
import type { Speech } from "./speech";
import { PlumbingSwitch, Tool, useShowsPlumbing } from "./Tools";
import { useTimeline } from "./timeline";
import { useParam } from "./useParam";
import { type Item, VirtualTree } from "./VirtualTree";

interface RunTreeProps {
  tree: Tree;
  structure: Structure;
  speech: Speech;
  selected: Node;
  onSelect(node: Node, isByKey?: boolean): void;
}

export function RunTree({ tree, structure, speech, selected, onSelect }: RunTreeProps) {
  const [typed, setSearch, search] = useParam("q");
  const showsPlumbing = useShowsPlumbing();
  const { matches, error, isSearching } = useSearch(tree.trace.trace_id, structure, search, showsPlumbing);
  const [folded, setFolded] = useState<ReadonlySet<string>>(new Set());
  const [zoom, setZoom] = useParam("zoom");
  const zoomed = structure.bySpan.get(zoom);
  const timeline = useTimeline(structure, zoomed);
  const zoomsOut = zoomed !== undefined && (zoomed === selected || !selected.parent);
  const toggleZoom = () => setZoom(zoomsOut || !selected.parent ? "" : selected.run.span_id);
  const field = useRef<HTMLInputElement>(null);

  const pinned = matches || selected.isPlumbing ? selected : undefined;
  const rows = useMemo(
    () => rowsOf(structure, { folded, showsPlumbing, matches, pinned }),
    [structure, folded, showsPlumbing, matches, pinned],
  );
  // Where the selected run is folded away, the fold stands for it.
  const active = useMemo(
    () => rows.findLastIndex((row) => row.node.order <= selected.order),
    [rows, selected],
  );
  const found = useMemo(
    () => (matches ? structure.nodes.filter((node) => matches.has(node.run.span_id)) : []),
    [structure, matches],
  );
  const rated = useMemo(() => new Set(tree.feedback.map((item) => item.run_id)), [tree]);

  useLayoutEffect(() => {
    const above = new Set(lineage(selected.parent).map((node) => node.run.span_id));
    if (!folded.isDisjointFrom(above)) setFolded(folded.difference(above));
  }, [selected.run.span_id]);
  useLayoutEffect(() => setFolded((old) => (old.size > 0 ? new Set() : old)), [search]);

  const fold = (row: Row) => setFolded(folded.symmetricDifference(new Set([row.node.run.span_id])));

  function foldAll(): void {
    const parents = rows.filter((row) => row.level > 0 && row.children.count > 0);
    setFolded(new Set(folded.size > 0 ? [] : parents.map((row) => row.node.run.span_id)));
  }

  function step(among: Node[], direction: 1 | -1): void {
    const next = stepFrom(among, selected, direction);
    if (next) onSelect(next, true);
  }

  function press(key: string): boolean {
    const row = rows[active];
    if (!row || !["ArrowRight", "ArrowLeft", "Enter", " "].includes(key)) return false;
    const isOpen = row.children.count > 0 && !row.isFolded;
    const next =
      key === "ArrowRight" ? isOpen && rows[active + 1] : key === "ArrowLeft" && !isOpen && row.parent;
    if (next) onSelect(next.node, true);
    else if (row.children.count > 0 && (isOpen || key !== "ArrowLeft")) fold(row);
    return true;
  }

  useKeys({
    "/": () => field.current?.select(),
    e: () => step(structure.errorOrigins, 1),
    n: () => step(found, 1),
    N: () => step(found, -1),
    z: toggleZoom,
  });

  function itemAt(index: number): Item {
    const row = rows[index] as Row;
    const { span_id: spanId, id } = row.node.run;
    const line = { row, timeline, speech, search, match: matches?.get(spanId), hasFeedback: rated.has(id) };
    return {
      key: spanId,
      description: describe(row.node.run),
      level: row.level,
      position: row.position,
      siblingCount: row.siblings.count,
      isExpanded: row.children.count > 0 ? !row.isFolded : undefined,
      content: <RunLine {...line} onFold={() => fold(row)} />,
    };
  }

  const errors = structure.errorOrigins.length;
  const errorLabel = errors === 1 ? "Go to error" : `Next of ${plural(errors, "error")}`;
  return (
    <section
      class={matches ? "pane searched" : "pane"}
      aria-label="Runs"
      data-has-tokens={tree.trace.total_tokens != null}
      data-has-cost={tree.trace.cost != null}
    >
      <div class="pane-tools">
        <label class="field tree-search">
          <Search />
          <input
            ref={field}
            type="search"
            placeholder="Search this trace"
            aria-label="Search this trace"
            aria-keyshortcuts="/"
            value={typed}
            onInput={(event) => setSearch(event.currentTarget.value, true)}
            onKeyDown={(event) => event.key === "Enter" && step(found, event.shiftKey ? -1 : 1)}
          />
          <span class="faint number" role="status">
            {matches && (isSearching ? "Searching…" : tally(found, selected))}
          </span>
          {!typed && <kbd>/</kbd>}
        </label>
        {found.length > 0 && (
          <span class="steppers">
            <Tool icon={ChevronUp} label="Previous match" shortcut="N" onClick={() => step(found, -1)} />
            <Tool icon={ChevronDown} label="Next match" shortcut="n" onClick={() => step(found, 1)} />
          </span>
        )}
        {errors > 0 && (
          <button
            type="button"
            class="button danger"
            aria-label={errorLabel}
            title="Go to where an error began (e)"
            onClick={() => step(structure.errorOrigins, 1)}
          >
            <CircleX />
            <span class="wide-only">{errorLabel}</span>
          </button>
        )}
        <PlumbingSwitch count={structure.plumbingCount} />
        <span class="steppers">
          <Tool
            icon={folded.size > 0 ? ChevronsUpDown : ChevronsDownUp}
            label={folded.size > 0 ? "Unfold all" : "Fold all"}
            onClick={foldAll}
          />
          <Tool
            icon={zoomsOut ? ZoomOut : ZoomIn}
            label={zoomsOut ? "Zoom out to the whole trace" : "Zoom the waterfall to the selected run"}
            shortcut="z"
            disabled={!zoomed && !selected.parent}
            onClick={toggleZoom}
          />
        </span>
      </div>
      {error && (
        <p class="pane-alert" role="alert">
          The search is incomplete. {error.message}
        </p>
      )}
      <div class="tree-head" aria-hidden="true">
        <span class="row-label">Run</span>
        <span class="row-tokens">Tokens</span>
        <span class="row-cost">Cost</span>
        <span class="row-duration">Duration</span>
        <span class="row-track">
          <span>
            {timeline.startMs > structure.startMs ? formatDuration(timeline.startMs - structure.startMs) : 0}
          </span>
          <span>
            {zoomed && "+"}
            {formatDuration(timeline.lengthMs)}
          </span>
        </span>
      </div>
      <VirtualTree
        label="Runs"
        count={rows.length}
        itemAt={itemAt}
        selected={active}
        selectedKey={`${selected.run.span_id} ${rows[active]?.node === selected} ${search}`}
        followsEnd={structure.isRunning}
        onSelect={(index, isByKey) => onSelect((rows[index] as Row).node, isByKey)}
        onKey={press}
      />
    </section>
  );
}

function tally(found: Node[], selected: Node): string {
  const place = found.indexOf(selected) + 1;
  if (place > 0) return `${formatCount(place)} of ${formatCount(found.length)}`;
  return found.length > 0 ? plural(found.length, "run") : "No match";
}
