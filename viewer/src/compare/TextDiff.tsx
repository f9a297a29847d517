import { useMemo, useState } from "preact/hooks";
import { JsonTree } from "../content/JsonTree";
import { asText, isFields } from "../content/json";
import { Text } from "../content/Text";
import { Value } from "../content/Value";
import type { Status } from "../data/types";
import { plural } from "../format";
import { isEmpty } from "../trace/Section";
import { StatusBadge } from "../ui/Status";
import type { Difference } from "./steps";
import { differingWords, type Piece } from "./words";

const MOST_UNFOLDED = 50_000;

/** One place where two runs differ, side by side. */
export function TextDiff({ difference: { path, a, b } }: { difference: Difference }) {
  const [showsAll, setShowsAll] = useState(false);
  const words = useMemo(() => {
    if (a === undefined || b === undefined) return undefined;
    // Quotes are all that tells the text "1" from the number.
    const write = typeof a === typeof b ? asText : (value: unknown) => JSON.stringify(value, null, 2);
    return differingWords(write(a), write(b));
  }, [a, b]);
  const side = (letter: "a" | "b", value: unknown) =>
    value !== undefined && (
      <div>
        <span class="side" data-side={letter}>
          {letter.toUpperCase()}
        </span>
        {path === "status" ? (
          <div>
            <StatusBadge status={value as Status} />
          </div>
        ) : words ? (
          <div class={typeof value === "string" ? "text" : "text text-code"}>
            {words.pieces.map((piece) =>
              drawn(piece, letter === "a" ? "removed" : "added", showsAll, () => setShowsAll(true)),
            )}
          </div>
        ) : (
          <Alone value={value} />
        )}
      </div>
    );
  return (
    <div class={words ? "difference" : "difference one-sided"}>
      <h3 class="truncate">
        {path.slice(0, 300)}
        {!words && `, only in ${a === undefined ? "B" : "A"}`}
      </h3>
      {side("a", a)}
      {side("b", b)}
      {words?.isCut && <p class="faint">The rest is too long to compare here. Open each run to read it.</p>}
    </div>
  );
}

function Alone({ value }: { value: unknown }) {
  if (typeof value === "string")
    return (
      <div>
        <Text text={value || '""'} format="plain" />
      </div>
    );
  return isFields(value) && !isEmpty(value) ? <Value fields={value} /> : <JsonTree value={value} />;
}

function drawn({ kind, text }: Piece, own: "removed" | "added", showsAll: boolean, showAll: () => void) {
  if (kind === "skipped" && !(showsAll && text.length < MOST_UNFOLDED)) {
    return (
      <button type="button" class="more" disabled={text.length >= MOST_UNFOLDED} onClick={showAll}>
        ⋯ {plural(text.length, "character")} in both
      </button>
    );
  }
  if (kind === "same" || kind === "skipped") return text;
  return kind === own && (kind === "removed" ? <del>{text}</del> : <ins>{text}</ins>);
}
