import { useMemo, useState } from "preact/hooks";
import { Conversation } from "../content/Conversation";
import { asText } from "../content/json";
import { toMessage } from "../content/messages";
import { plural } from "../format";
import type { Difference } from "./steps";
import { differingWords, type Piece } from "./words";

const MOST_UNFOLDED = 50_000;

/** One place where two runs differ, side by side. */
export function TextDiff({ difference: { path, a, b } }: { difference: Difference }) {
  const { pieces, isCut } = useMemo(() => {
    // Quotes are all that tells the text "1" from the number.
    const write = typeof a === typeof b ? asText : (value: unknown) => JSON.stringify(value, null, 2);
    const [left = "", right = ""] = [a, b].map((value) =>
      value === undefined ? "" : (a === undefined || b === undefined ? asText : write)(value),
    );
    return differingWords(left, right);
  }, [a, b]);
  const [showsAll, setShowsAll] = useState(false);
  const side = (value: unknown, own: "removed" | "added") => {
    if (value === undefined) return <span class="faint">Not there</span>;
    const message = (a === undefined || b === undefined) && toMessage(value);
    if (message) return <Conversation messages={[message]} />;
    return (
      <div class={typeof value === "string" ? "text" : "text text-code"}>
        {pieces.map((piece) => drawn(piece, own, showsAll, () => setShowsAll(true)))}
      </div>
    );
  };
  return (
    <div class="difference">
      <h3 class="truncate">{path.slice(0, 300)}</h3>
      <div>
        <span class="side" data-side="a">
          A
        </span>
        {side(a, "removed")}
      </div>
      <div>
        <span class="side" data-side="b">
          B
        </span>
        {side(b, "added")}
      </div>
      {isCut && <p class="faint">The rest is too long to compare here. Open each run to read it.</p>}
    </div>
  );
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
