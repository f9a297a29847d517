import { Ban, CircleCheck, CirclePause, CircleX, LoaderCircle, Unplug } from "lucide-preact";
import type { Status } from "../data/types";

const ICONS = {
  running: LoaderCircle,
  ok: CircleCheck,
  error: CircleX,
  cancelled: Ban,
  interrupted: CirclePause,
  abandoned: Unplug,
};

export const STATUS_LABELS: Record<Status, string> = {
  running: "Running",
  ok: "OK",
  error: "Error",
  cancelled: "Cancelled",
  interrupted: "Interrupted",
  abandoned: "Abandoned",
};

/** Each status has its own shape, and only `error` is red. */
export function StatusIcon({ status }: { status: Status }) {
  const Icon = ICONS[status];
  return (
    <span
      class={`status status-${status}`}
      role="img"
      aria-label={STATUS_LABELS[status]}
      title={STATUS_LABELS[status]}
    >
      <Icon />
    </span>
  );
}

export function StatusBadge({ status }: { status: Status }) {
  const Icon = ICONS[status];
  return (
    <span class={`badge status status-${status}`}>
      <Icon />
      {STATUS_LABELS[status]}
    </span>
  );
}
