import { useEffect } from "preact/hooks";
import { searchTerms } from "../ui/Highlight";

const NAME = "found";
const MOST_MARKS = 2000;

/** Marks a search's words wherever they appear within an element, whatever has drawn them. */
export function useMarks(holder: { current: HTMLElement | null }, search: string): void {
  useEffect(() => {
    const [element, terms] = [holder.current, searchTerms(search)];
    if (!element || terms.length === 0) return;
    const pattern = new RegExp(terms.map(RegExp.escape).join("|"), "giu");
    const mark = () =>
      CSS.highlights.set(NAME, new Highlight(...rangesOf(element, pattern).take(MOST_MARKS)));
    const observer = new MutationObserver(mark);
    observer.observe(element, { subtree: true, childList: true, characterData: true });
    mark();
    return () => {
      observer.disconnect();
      CSS.highlights.delete(NAME);
    };
  }, [holder, search]);
}

function* rangesOf(element: HTMLElement, pattern: RegExp): Generator<StaticRange> {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  for (let text = walker.nextNode(); text; text = walker.nextNode()) {
    for (const { index, 0: word } of (text.nodeValue ?? "").matchAll(pattern)) {
      const endOffset = index + word.length;
      yield new StaticRange({ startContainer: text, startOffset: index, endContainer: text, endOffset });
    }
  }
}
