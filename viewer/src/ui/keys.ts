import { useLayoutEffect, useRef } from "preact/hooks";

/** Single keys for the whole page, by `KeyboardEvent.key`. They rest while someone types or a dialog is open. */
export function useKeys(actions: Record<string, () => void>): void {
  const latest = useRef(actions);
  latest.current = actions;
  useLayoutEffect(() => {
    function press(event: KeyboardEvent): void {
      const action = latest.current[event.key];
      if (!action || event.defaultPrevented || event.metaKey || event.ctrlKey || event.altKey) return;
      if (
        (event.target as Element).closest("input:not([type=checkbox]), textarea, select, dialog, [popover]")
      )
        return;
      event.preventDefault();
      action();
    }
    document.addEventListener("keydown", press);
    return () => document.removeEventListener("keydown", press);
  }, []);
}
