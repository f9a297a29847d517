/**
 * The URL holds the state. Paths are written from the viewer's own root, wherever that is mounted:
 * `/`, `/traces/{id}?run={span id}&q=`, `/compare?a=&b=`, `/threads?thread=` and `/charts`.
 */

import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { Cell, useCell } from "./data/cell";
import { type Query, searchParams } from "./data/http";
import { root } from "./data/place";
import { saved } from "./data/source";

export interface Route {
  path: string;
  params: URLSearchParams;
  /** Reached by the back or forward button. */
  isReturn?: boolean;
}

type Changes = Exclude<Query, URLSearchParams>;

// A saved file has one path, and keeps its parameters in the fragment.
function read(): Route {
  return saved
    ? { path: `/traces/${saved.tree.trace.trace_id}`, params: new URLSearchParams(location.hash.slice(1)) }
    : {
        path: location.pathname.slice(root.pathname.length - 1),
        params: new URLSearchParams(location.search),
      };
}

const route = new Cell(read());
addEventListener("popstate", () => route.set({ ...read(), isReturn: true }));

export const useRoute = (): Route => useCell(route);

export function href(path: string, query?: Query): string {
  const params = searchParams(query).toString();
  return saved ? `#${params}` : `${root.pathname}${path.slice(1)}${params && "?"}${params}`;
}

/** Takes the result of `href`. */
export function navigate(to: string, { replace = false } = {}): void {
  const isSame = new URL(to, location.href).href === location.href;
  history[replace || isSame ? "replaceState" : "pushState"]({}, "", to);
  route.set(read());
}

/** A copy with the named parameters set, or removed where the value is empty. */
export function changed(params: URLSearchParams, changes: Changes): URLSearchParams {
  return new URLSearchParams([
    ...[...params].filter(([name]) => !(name in changes)),
    ...searchParams(changes),
  ]);
}

export function setParams(changes: Changes, options?: { replace?: boolean }): void {
  navigate(href(route.value.path, changed(route.value.params, changes)), options);
}

export function isPlainClick(event: MouseEvent): boolean {
  return event.button === 0 && !(event.metaKey || event.ctrlKey || event.shiftKey || event.altKey);
}

interface LinkProps {
  href: string;
  class?: string;
  title?: string;
  "aria-label"?: string;
  "aria-current"?: "page" | "true";
  children: ComponentChildren;
}

export function Link({ href: to, ...rest }: LinkProps) {
  function follow(event: MouseEvent): void {
    if (!isPlainClick(event)) return;
    event.preventDefault();
    navigate(to);
  }
  return <a {...rest} href={to} onClick={follow} />;
}

export function useTitle(title: string | undefined): void {
  useEffect(() => {
    document.title = title ? `${title} · runtree` : "runtree";
  }, [title]);
}
