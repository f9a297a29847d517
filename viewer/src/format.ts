/** Numbers and times as every view shows them. What is unknown is a dash. */

type Maybe = number | null | undefined;

export const NONE = "–";

const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const threeDigits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const percent = new Intl.NumberFormat("en-US", { style: "percent", maximumFractionDigits: 1 });
const dollars = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const dayAndClock = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});
const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const full = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

export function formatDuration(ms: Maybe): string {
  if (ms == null) return NONE;
  if (ms < 9.95) return `${Number(ms.toFixed(ms < 0.1 ? 2 : 1))} ms`;
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(ms < 9995 ? 2 : 1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** Exact below 100,000, then as 123K. */
export function formatCount(count: Maybe): string {
  return count == null ? NONE : (Math.abs(count) < 100_000 ? whole : compact).format(count);
}

/** Always as 1.2K, for counts of any size that stand side by side. */
export const formatShortCount = (count: Maybe): string => (count == null ? NONE : compact.format(count));

export function formatCost(cost: Maybe): string {
  if (cost == null) return NONE;
  if (cost === 0 || cost >= 0.99995) return dollars.format(cost);
  return cost < 0.00005 ? "<$0.0001" : `$${cost.toFixed(4)}`;
}

export const formatPercent = (share: Maybe): string => (share == null ? NONE : percent.format(share));
export const formatScore = (score: Maybe): string => (score == null ? NONE : threeDigits.format(score));

/** As short as its age allows: the clock for today, and the date alone for another year. */
export function formatTime(time: string | number): string {
  const [then, now] = [new Date(time), new Date()];
  if (then.toDateString() === now.toDateString()) return clock.format(then);
  return (then.getFullYear() === now.getFullYear() ? dayAndClock : day).format(then);
}

export const formatFullTime = (time: string | number): string => full.format(new Date(time));

export function plural(count: number, noun: string): string {
  return `${whole.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}
