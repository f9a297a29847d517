import { ChevronDown, Download } from "lucide-preact";
import { useState } from "preact/hooks";
import { Cell, useCell } from "../data/cell";
import { recall } from "../data/preferences";
import { plural } from "../format";
import { download } from "../ui/download";
import { Markdown } from "./Markdown";

// Laying text out is what freezes a page, so a long one is shown a stretch at a time.
const FIRST_CHARACTERS = 5_000;
const MORE_CHARACTERS = 50_000;
const JSON_TOKEN = /("(?:[^"\\\n]|\\.)*"?:?)/;

export const rendersMarkdown = new Cell(recall("markdown") !== "off");

interface TextProps {
  text: string;
  format?: "markdown" | "plain" | "code" | "json";
  /** How many characters to show before being asked for more. */
  first?: number;
}

export function Text({ text, format = "markdown", first = FIRST_CHARACTERS }: TextProps) {
  const [stretches, setStretches] = useState(0);
  const wanted = first + stretches * MORE_CHARACTERS;
  const isCut = text.length > wanted * 1.2;
  const shown = isCut ? text.slice(0, wanted).toWellFormed() : text;
  const isMarkdown = useCell(rendersMarkdown) && format === "markdown" && stretches < 2;
  return (
    <>
      {isMarkdown ? (
        <Markdown text={shown} />
      ) : (
        <div class={`text text-${format}`}>{format === "json" ? coloured(shown) : shown}</div>
      )}
      {isCut && (
        <div class="text-rest">
          <button type="button" class="button" onClick={() => setStretches(stretches + 1)}>
            <ChevronDown />
            Show more
          </button>
          {text.length - wanted > MORE_CHARACTERS && (
            <button
              type="button"
              class="button"
              onClick={() => download(new Blob([text]), format === "json" ? "run.json" : "text.txt")}
            >
              <Download />
              Download all
            </button>
          )}
          <span class="faint">{plural(text.length - wanted, "more character")}</span>
        </div>
      )}
    </>
  );
}

function coloured(json: string) {
  return json
    .split(JSON_TOKEN)
    .map((piece, index) =>
      index % 2 ? <span class={piece.endsWith('":') ? "json-key" : "json-string"}>{piece}</span> : piece,
    );
}
