import { type LucideIcon, RotateCw, SearchX, TriangleAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { ApiError } from "../data/http";

interface NoticeProps {
  icon: LucideIcon;
  title: string;
  role?: "alert";
  children?: ComponentChildren;
}

/** Fills the place of content that is not there. */
export function Notice({ icon: Icon, title, role, children }: NoticeProps) {
  return (
    <div class="notice" role={role}>
      <span class="notice-icon">
        <Icon />
      </span>
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** `what` names what could not be loaded, such as "trace". */
export function Failure({ error, what, retry }: { error: Error; what: string; retry?: () => void }) {
  const isMissing = error instanceof ApiError && error.status === 404;
  return (
    <Notice
      role="alert"
      icon={isMissing ? SearchX : TriangleAlert}
      title={isMissing ? `No such ${what}` : `Could not show the ${what}`}
    >
      <p>{error.message}</p>
      {retry && (
        <button type="button" class="button" onClick={() => retry()}>
          <RotateCw />
          Try again
        </button>
      )}
    </Notice>
  );
}

/** Fades in late, so that a quick load does not flicker. */
export function Loading() {
  return (
    <div class="loading" role="status">
      Loading…
    </div>
  );
}

/** Keeps a fault in drawing its children from taking the rest of the page with it. */
export function Boundary({ what, children }: { what: string; children: ComponentChildren }) {
  const [error, reset] = useErrorBoundary((fault) => console.error(fault));
  return error ? <Failure error={error} what={what} retry={reset} /> : children;
}
