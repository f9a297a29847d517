import type { RunRow, Tree } from "../data/types";
import { isPlumbing } from "./plumbing";

export interface Node {
  run: RunRow;
  /** Its place in the tree's order. */
  order: number;
  parent?: Node;
  isPlumbing: boolean;
}

export interface Structure {
  nodes: Node[];
  bySpan: Map<string, Node>;
  errorOrigins: Node[];
  plumbingCount: number;
  isRunning: boolean;
  startMs: number;
  /** Of the runs that have ended, or else the latest start. */
  endMs: number;
}

/** A line of the tree as it is shown, where the children of what is left out have moved up. */
export interface Row {
  node: Node;
  parent?: Row;
  level: number;
  position: number;
  siblings: { count: number };
  children: { count: number };
  isFolded: boolean;
}

export interface Shape {
  folded: ReadonlySet<string>;
  showsPlumbing: boolean;
  /** With a search, only these and their ancestors are shown. */
  matches?: ReadonlyMap<string, unknown>;
  /** Shown even if it is plumbing or no match. */
  pinned?: Node;
}

/** `Date` drops what is finer than a millisecond, and a whole trace can be shorter than that. */
export function startMsOf({ start_time: time }: RunRow): number {
  return Date.parse(time) + Number(`0.${/\.\d{3}(\d+)/.exec(time)?.[1] ?? 0}`);
}

export function structureOf({ runs }: Tree): Structure {
  const nodes: Node[] = [];
  const bySpan = new Map<string, Node>();
  const path: Node[] = [];
  let [startMs, endMs] = [Infinity, -Infinity];
  for (const [order, run] of runs.entries()) {
    const depth = run.depth ?? 0;
    const parent = path[depth - 1];
    const isLeaf = (runs[order + 1]?.depth ?? 0) <= depth;
    const node = { run, order, parent, isPlumbing: isPlumbing(run, parent?.run, isLeaf) };
    path[depth] = node;
    nodes.push(node);
    bySpan.set(run.span_id, node);
    const start = parent ? Date.parse(run.start_time) : startMsOf(run);
    if (start < startMs) startMs = Math.min(startMs, startMsOf(run));
    endMs = Math.max(endMs, start + (run.duration_ms ?? 0));
  }
  return {
    nodes,
    bySpan,
    startMs,
    endMs,
    errorOrigins: nodes.filter((node) => node.run.is_error_origin),
    plumbingCount: nodes.filter((node) => node.isPlumbing).length,
    isRunning: runs.some((run) => run.status === "running"),
  };
}

export function* lineage(node: Node | undefined): Generator<Node> {
  for (let at = node; at; at = at.parent) yield at;
}

export function rowsOf(
  { nodes, bySpan }: Structure,
  { folded, showsPlumbing, matches, pinned }: Shape,
): Row[] {
  const kept = matches && withAncestors([pinned, ...matches.keys().map((span) => bySpan.get(span))]);
  const tops = { count: 0 };
  const rows: Row[] = [];
  // For each node, the row under which its children go.
  const holders = new Array<Row | undefined>(nodes.length);
  for (const node of nodes) {
    const parent = node.parent && holders[node.parent.order];
    holders[node.order] = parent;
    if (kept && !kept.has(node)) continue;
    if (node.isPlumbing && !showsPlumbing && node !== pinned && !matches?.has(node.run.span_id)) continue;
    const siblings = parent?.children ?? tops;
    siblings.count += 1;
    if (parent?.isFolded) continue;
    const row = {
      node,
      parent,
      siblings,
      level: parent ? parent.level + 1 : 0,
      position: siblings.count,
      children: { count: 0 },
      isFolded: folded.has(node.run.span_id),
    };
    holders[node.order] = row;
    rows.push(row);
  }
  return rows;
}

function withAncestors(nodes: (Node | undefined)[]): Set<Node> {
  const all = new Set<Node>();
  for (const node of nodes) {
    for (let at = node; at && !all.has(at); at = at.parent) all.add(at);
  }
  return all;
}

/** The one of `among` that comes after or before `from`, going round at the ends. */
export function stepFrom(among: Node[], from: Node, direction: 1 | -1): Node | undefined {
  return direction === 1
    ? (among.find((node) => node.order > from.order) ?? among[0])
    : (among.findLast((node) => node.order < from.order) ?? among.at(-1));
}
