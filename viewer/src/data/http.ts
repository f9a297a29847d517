import { Cell } from "./cell";
import { root } from "./place";
import { recall, remember } from "./preferences";

export type Query =
  URLSearchParams | Record<string, string | number | boolean | null | undefined | readonly string[]>;

/** `status` is 0 where the server could not be reached. */
export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** While `isWanted`, the page asks for a token and requests wait for it. */
export const access = new Cell({ token: recall("token"), isWanted: false });

export function setToken(token: string | null): void {
  remember("token", token);
  access.set({ token, isWanted: false });
}

/** Leaves out what is empty, and repeats the name of a list. */
export function searchParams(query: Query = {}): URLSearchParams {
  if (query instanceof URLSearchParams) return new URLSearchParams(query);
  const params = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    for (const item of [value].flat()) if (item != null && item !== "") params.append(name, String(item));
  }
  return params;
}

/** Resolves only to a successful response. */
export async function request(path: string, query?: Query, init: RequestInit = {}): Promise<Response> {
  const url = new URL(path, root);
  url.search = searchParams(query).toString();
  for (;;) {
    const { token } = access.value;
    const headers = new Headers(init.headers);
    if (token) headers.set("Authorization", `Bearer ${token}`);
    const response = await fetch(url, { ...init, headers }).catch(() => {
      init.signal?.throwIfAborted();
      throw new ApiError(0, "The server cannot be reached. Is it still running?");
    });
    if (response.ok) return response;
    if (response.status !== 401) throw new ApiError(response.status, await reasonOf(response));
    if (token === access.value.token) await nextToken();
  }
}

export async function getJson<T>(path: string, query?: Query, signal?: AbortSignal): Promise<T> {
  return (await request(path, query, { signal })).json();
}

function nextToken(): Promise<void> {
  access.set({ ...access.value, isWanted: true });
  return new Promise((resolve) => {
    const stop = access.subscribe(({ isWanted }) => {
      if (isWanted) return;
      stop();
      resolve();
    });
  });
}

async function reasonOf(response: Response): Promise<string> {
  // A proxy in front of the server answers with a page of its own.
  const body = await response.json().catch(() => null);
  return typeof body?.error === "string" ? body.error : `The server answered with status ${response.status}.`;
}
