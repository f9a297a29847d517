import assert from "node:assert/strict";
import { registerHooks } from "node:module";
import { test } from "node:test";

// The source leaves out its imports' extensions, as a bundler allows.
registerHooks({
  resolve: (name, context, next) =>
    next(name.startsWith(".") && !context.parentURL.includes("node_modules") ? `${name}.ts` : name, context),
});
const { lineage, rowsOf, structureOf } = await import("../../viewer/src/trace/outline");
const { Speech } = await import("../../viewer/src/trace/speech");
const { toMessages, toTurns } = await import("../../viewer/src/content/messages");
const { differingWords } = await import("../../viewer/src/compare/words");

let state = 1;
const below = (limit) => (state = (state * 48271) % 2147483647) % limit;
const pick = (items) => items[below(items.length)];
const some = (most, make) => Array.from({ length: below(most + 1) }, (_, index) => make(index));
const property = (name, check) => test(name, () => Array.from({ length: 300 }, check));

property("the rows are the runs that are neither plumbing nor under a fold", () => {
  let depth = -1;
  const runs = some(40, (index) => ({
    span_id: String(index),
    depth: (depth = below(3) ? depth + 1 : below(depth + 2)),
    name: pick(["step", "RunnableSequence"]),
    run_type: "chain",
    start_time: "2026-01-01T00:00:00Z",
  }));
  const structure = structureOf({ runs });
  const folded = new Set(some(4, () => String(below(40))));
  const rows = rowsOf(structure, { folded, showsPlumbing: false });
  const above = (node) => [...lineage(node.parent)].filter((each) => !each.isPlumbing);
  const shown = structure.nodes.filter(
    (node) => !node.isPlumbing && !above(node).some((each) => folded.has(each.run.span_id)),
  );
  assert.deepEqual(
    rows.map((row) => [row.node.order, row.level, row.position, row.siblings.count]),
    shown.map((node) => {
      const siblings = shown.filter((other) => above(other)[0] === above(node)[0]);
      return [node.order, above(node).length, siblings.indexOf(node) + 1, siblings.length];
    }),
  );
});

property("each message is shown once, and is repeated only if the earlier call had it", () => {
  const make = (index) =>
    below(2)
      ? { role: "tool", content: `m${index}`, tool_call_id: pick([..."abc"]) }
      : { role: "assistant", content: `m${index}`, tool_calls: some(2, () => ({ id: pick([..."abc"]) })) };
  const messages = toMessages(some(12, make)) ?? [];
  const earlier = messages.filter(() => below(2));
  const groups = toTurns(messages, earlier).map((turn) => [turn, [turn.message, ...turn.results.filter(Boolean)]]);
  const places = groups.flatMap(([, group]) => group.map((message) => messages.indexOf(message)));
  assert.deepEqual(places.sort((a, b) => a - b), [...messages.keys()]);
  for (const [turn, group] of groups) {
    assert.equal(turn.isRepeated, group.every((message) => earlier.includes(message)));
    turn.results.forEach((result, place) => assert.equal(result.answers, turn.message.calls[place].id));
  }
});

property("the pieces of a difference give both texts back", () => {
  const words = some(60, () => pick(["a ", "tent", "\n", "🌳", "🌲", "晴", "long ".repeat(50)]));
  const [a, b] = [0, 1].map(() => words.filter(() => below(12)).join(""));
  const { pieces } = differingWords(a, b);
  const without = (kind) => pieces.flatMap((piece) => (piece.kind === kind ? [] : piece.text)).join("");
  assert.deepEqual([without("added"), without("removed")], [a, b]);
  assert.ok(pieces.every((piece) => piece.text.isWellFormed()));
});

property("live text follows offsets that count code points", () => {
  const speech = new Speech();
  let points = [];
  for (let piece = 0; piece < 10; piece++) {
    const offset = below(2) ? points.length : below(points.length + 1);
    const added = some(4, () => pick(["a", "🌳", "晴"]));
    points = [...points.slice(0, offset), ...added];
    speech.hear({ span_id: "run", offset, text: added.join("") });
    assert.equal(speech.textOf("run"), points.join(""));
  }
});
