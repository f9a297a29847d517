import { Search } from "lucide-preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { setParams } from "../router";
import { useKeys } from "../ui/keys";

const TYPING_PAUSE_MS = 200;

export function SearchBox({ search }: { search: string }) {
  const field = useRef<HTMLInputElement>(null);
  const timer = useRef(0);
  useKeys({ "/": () => field.current?.select() });
  useLayoutEffect(() => {
    if (field.current && field.current.value.trim() !== search) field.current.value = search;
    return () => clearTimeout(timer.current);
  }, [search]);

  function later(event: Event): void {
    clearTimeout(timer.current);
    // An input method shows Latin letters until its word is chosen.
    if ((event as InputEvent).isComposing) return;
    timer.current = window.setTimeout(() => {
      const q = field.current?.value.trim();
      // A search is one step back, however many letters it took.
      if (q !== search) setParams({ q }, { replace: Boolean(search && q) });
    }, TYPING_PAUSE_MS);
  }

  return (
    <search class="search-box">
      <Search />
      <input
        ref={field}
        class="field"
        type="search"
        aria-label="Search"
        placeholder="Search inputs, outputs and errors"
        spellcheck={false}
        onInput={later}
        onCompositionEnd={later}
      />
      <kbd>/</kbd>
    </search>
  );
}
