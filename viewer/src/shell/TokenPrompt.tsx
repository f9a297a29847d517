import { KeyRound } from "lucide-preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { setToken } from "../data/http";

export function TokenPrompt({ wasRefused }: { wasRefused: boolean }) {
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => field.current?.focus(), []);
  function submit(event: Event): void {
    event.preventDefault();
    setToken(field.current?.value.trim().replace(/^Bearer\s+/i, "") ?? null);
  }
  return (
    <main>
      <form class="notice" onSubmit={submit}>
        <span class="notice-icon">
          <KeyRound />
        </span>
        <h1>This server needs a token</h1>
        <p>Enter the one that it was started with. This browser will remember it.</p>
        <div class="token-fields">
          <input
            ref={field}
            class="field"
            type="password"
            aria-label="Token"
            placeholder="Token"
            autocomplete="current-password"
            required
            pattern="\s*[ -~]+\s*"
            title="A token has only ASCII characters."
          />
          <button type="submit" class="button primary">
            Continue
          </button>
        </div>
        {wasRefused && (
          <p class="danger" role="alert">
            The server did not accept that token.
          </p>
        )}
      </form>
    </main>
  );
}
