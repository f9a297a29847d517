import type { RunRow } from "../data/types";

const COMBINATORS =
  /^(?:Runnable(?:Sequence|Parallel|Assign|Passthrough|Lambda|Branch|Binding|Each|Pick|Callable)|Channel(?:Read|Write)|Branch)(?:<|$)/;
const FIXTURES = new Set(["__start__", "__end__", "StrOutputParser"]);
const PREBUILT_STEPS = new Set(["call_model", "Prompt"]);

/** Whether a run is a framework's own wiring, which says nothing that the runs around it do not. */
export function isPlumbing(run: RunRow, parent: RunRow | undefined, isLeaf: boolean): boolean {
  if (!parent || run.is_error_origin || run.usage || (isLeaf && run.status === "interrupted")) return false;
  if (run.run_type !== "chain" && run.run_type !== "parser") return false;
  if (FIXTURES.has(run.name) || COMBINATORS.test(run.name) || run.tags?.includes("langsmith:hidden"))
    return true;
  const step = isLeaf && tagged(run, "seq:step:");
  if (!step) return false;
  // A graph's node is a sequence: its function is step 1, and what follows writes state and picks an edge.
  return PREBUILT_STEPS.has(run.name) || (step !== "seq:step:1" && !!tagged(parent, "graph:step:"));
}

function tagged(run: RunRow, prefix: string): string | undefined {
  return run.tags?.find((tag) => tag.startsWith(prefix));
}
