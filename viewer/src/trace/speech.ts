import { Cell } from "../data/cell";
import type { TextPiece } from "../data/types";

const SURROGATE_PAIR = /[\ud800-\udbff][\udc00-\udfff]/g;

/** What model runs have said so far, by span id, in the order in which they began. */
export class Speech {
  readonly #said = new Map<string, { text: string; codePoints: number }>();
  /** Counts the changes, for the few components that show the text to follow. */
  readonly version = new Cell(0);

  constructor(texts: Record<string, string> = {}) {
    for (const [spanId, text] of Object.entries(texts)) this.hear({ span_id: spanId, offset: 0, text });
  }

  textOf(spanId: string): string | undefined {
    return this.#said.get(spanId)?.text;
  }

  get speakers(): string[] {
    return [...this.#said.keys()];
  }

  hear({ span_id: spanId, offset, text }: TextPiece): void {
    const old = this.#said.get(spanId) ?? { text: "", codePoints: 0 };
    const kept = offset >= old.codePoints ? old.text : [...old.text].slice(0, offset).join("");
    const added = text.length - (text.match(SURROGATE_PAIR)?.length ?? 0);
    this.#said.set(spanId, { text: kept + text, codePoints: offset + added });
    this.version.set(this.version.value + 1);
  }
}
