import { Eye, EyeOff, type LucideIcon } from "lucide-preact";
import { formatCount } from "../format";
import { setParams, useRoute } from "../router";

interface ToolProps {
  icon: LucideIcon;
  label: string;
  shortcut?: string;
  disabled?: boolean;
  onClick(): void;
}

export function Tool({ icon: Icon, label, shortcut, ...rest }: ToolProps) {
  const title = shortcut ? `${label} (${shortcut})` : label;
  return (
    <button type="button" class="button quiet square" aria-label={label} title={title} {...rest}>
      <Icon />
    </button>
  );
}

export const useShowsPlumbing = (): boolean => useRoute().params.get("plumbing") === "shown";

export function PlumbingSwitch({ count }: { count: number }) {
  const isShown = useShowsPlumbing();
  if (count === 0) return null;
  return (
    <button
      type="button"
      class="button"
      aria-label="Plumbing"
      aria-pressed={isShown}
      title="Show a framework's own runs, such as sequences and edges"
      onClick={() => setParams({ plumbing: isShown ? null : "shown" }, { replace: true })}
    >
      {isShown ? <Eye /> : <EyeOff />}
      <span class="wide-only">Plumbing</span>
      <span class="muted number">{formatCount(count)}</span>
    </button>
  );
}
