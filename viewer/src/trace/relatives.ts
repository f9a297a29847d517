import { lineage, type Node, type Structure } from "./outline";

const MOST_CANDIDATES = 50;

export const isModelCall = ({ run }: Node): boolean =>
  run.run_type === "chat_model" || run.run_type === "llm";

export const isWithin = (node: Node | undefined, top: Node): boolean =>
  lineage(node).some((at) => at === top);

/**
 * The model call before or after a run. Where agents take turns, a call from the same place in the
 * program is preferred to a nearer one, since that is the one whose conversation this shares.
 */
export function neighbouringCall({ nodes }: Structure, node: Node, direction: 1 | -1): Node | undefined {
  let nearest: Node | undefined;
  let seen = 0;
  for (
    let at = nodes[node.order + direction];
    at && seen < MOST_CANDIDATES;
    at = nodes[at.order + direction]
  ) {
    if (!isModelCall(at) || isWithin(at, node) || isWithin(node, at)) continue;
    if (!isModelCall(node) || isSamePlace(at, node)) return at;
    nearest ??= at;
    seen += 1;
  }
  return nearest;
}

function isSamePlace(first: Node, second: Node): boolean {
  let [a, b]: (Node | undefined)[] = [first, second];
  while (a !== b && a?.run.name === b?.run.name) [a, b] = [a?.parent, b?.parent];
  return a === b;
}

/** Where the error that ended a run began. An earlier one below it may have been caught. */
export function originOf({ errorOrigins }: Structure, node: Node): Node | undefined {
  if (node.run.is_error_origin) return undefined;
  const below = (origin: Node) => origin.order > node.order && isWithin(origin, node);
  return (
    errorOrigins.findLast((origin) => origin.run.error === node.run.error && below(origin)) ??
    errorOrigins.findLast(below)
  );
}

/** The run below this one that asked for the pause. */
export function pauseBelow({ nodes }: Structure, node: Node): Node | undefined {
  return nodes.findLast(
    (at) => at.order > node.order && at.run.status === "interrupted" && isWithin(at, node),
  );
}
