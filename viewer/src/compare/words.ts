import { diffWordsWithSpace } from "diff";

export interface Piece {
  kind: "same" | "removed" | "added" | "skipped";
  text: string;
}

const CONTEXT_CHARACTERS = 160;
const MOST_CHARACTERS = 20_000;
const MOST_EDITS = 400;

/** Two texts as pieces, where long stretches that both have are skipped. Its work is bounded for any size. */
export function differingWords(a: string, b: string): { pieces: Piece[]; isCut: boolean } {
  const [head, tail] = sharedEnds(a, b);
  const [left = "", right = ""] = [a, b].map((text) => text.slice(head, text.length - tail));
  const isCut = Math.max(left.length, right.length) > MOST_CHARACTERS;
  const pieces = [
    { kind: "same" as const, text: a.slice(0, head) },
    ...changes(left.slice(0, MOST_CHARACTERS), right.slice(0, MOST_CHARACTERS)),
    { kind: "same" as const, text: isCut ? "" : a.slice(a.length - tail) },
  ];
  return { pieces: pieces.filter((piece) => piece.text).flatMap(shortened), isCut };
}

/** The lengths of what both start and end with, in whole words. */
function sharedEnds(a: string, b: string): [number, number] {
  const most = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < most && a.charCodeAt(head) === b.charCodeAt(head)) head += 1;
  head -= /\S*$/.exec(a.slice(Math.max(0, head - 40), head))?.[0].length ?? 0;
  while (tail < most - head && a.charCodeAt(a.length - 1 - tail) === b.charCodeAt(b.length - 1 - tail))
    tail += 1;
  tail -= /^\S*/.exec(a.slice(a.length - tail, a.length - tail + 40))?.[0].length ?? 0;
  return [head, tail];
}

function changes(a: string, b: string): Piece[] {
  const found = diffWordsWithSpace(a, b, { maxEditLength: MOST_EDITS }) ?? [];
  const pieces = found.map(
    ({ added, removed, value }): Piece => ({
      kind: added ? "added" : removed ? "removed" : "same",
      text: value,
    }),
  );
  const shared = pieces.reduce((sum, { kind, text }) => sum + (kind === "same" ? text.trim().length : 0), 0);
  // Unrelated texts share a few small words, and marking around those only makes them hard to read.
  if (shared * 3 > Math.min(a.length, b.length)) return pieces;
  return [
    { kind: "removed", text: a },
    { kind: "added", text: b },
  ];
}

function shortened(piece: Piece): Piece[] {
  const { kind, text } = piece;
  if (kind !== "same" || text.length < 4 * CONTEXT_CHARACTERS) return [piece];
  return [
    { kind, text: text.slice(0, CONTEXT_CHARACTERS) },
    { kind: "skipped", text: text.slice(CONTEXT_CHARACTERS, -CONTEXT_CHARACTERS) },
    { kind, text: text.slice(-CONTEXT_CHARACTERS) },
  ];
}
