import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { setParams, useRoute } from "../router";

const SETTLE_MS = 150;

/**
 * A parameter of the URL that may change at the rate of a held key. Browsers refuse to rewrite the
 * URL that often, so with `isBrief` it follows once the value has settled.
 * Gives the latest value, its setter, and the value in the URL.
 */
export function useParam(name: string): [string, (value: string, isBrief?: boolean) => void, string] {
  const settled = useRoute().params.get(name) ?? "";
  const [pending, setPending] = useState<string>();
  const timer = useRef<ReturnType<typeof setTimeout>>(undefined);
  useLayoutEffect(() => () => clearTimeout(timer.current), []);
  function set(value: string, isBrief = false): void {
    clearTimeout(timer.current);
    setPending(isBrief ? value : undefined);
    if (isBrief) timer.current = setTimeout(() => set(value), SETTLE_MS);
    else setParams({ [name]: value }, { replace: true });
  }
  return [pending ?? settled, set, settled];
}
