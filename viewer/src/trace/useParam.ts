import { useEffect, useState } from "preact/hooks";
import { setParams, useRoute } from "../router";

const SETTLE_MS = 150;

/**
 * A parameter of the URL that may change at the rate of a held key. Browsers refuse to rewrite the
 * URL that often, so with `isBrief` it follows once the value has settled.
 */
export function useParam(name: string): [string, (value: string, isBrief?: boolean) => void, string] {
  const settled = useRoute().params.get(name) ?? "";
  const [pending, setPending] = useState<string>();
  function settle(value: string): void {
    setParams({ [name]: value }, { replace: true });
    setPending(undefined);
  }
  useEffect(() => {
    if (pending === undefined) return;
    const timer = setTimeout(settle, SETTLE_MS, pending);
    return () => clearTimeout(timer);
  }, [pending]);
  return [pending ?? settled, (value, isBrief) => (isBrief ? setPending(value) : settle(value)), settled];
}
