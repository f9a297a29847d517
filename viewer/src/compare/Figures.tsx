import { formatCost, formatCount, formatDuration, formatPercent } from "../format";

type Maybe = number | null | undefined;

export interface Measured {
  duration_ms?: Maybe;
  time_to_first_token_ms?: Maybe;
  input_tokens?: Maybe;
  output_tokens?: Maybe;
  total_tokens?: Maybe;
  cost?: Maybe;
}

const MEASURES = [
  ["Duration", "duration_ms", formatDuration],
  ["First token", "time_to_first_token_ms", formatDuration],
  ["Tokens in", "input_tokens", formatCount],
  ["Tokens out", "output_tokens", formatCount],
  ["Cost", "cost", formatCost],
] as const;

// Timing never repeats exactly, and a change this small deserves no colour.
const NOISE = 0.1;
export const LEAST_MS = 1;

interface DeltaProps {
  a: Maybe;
  b: Maybe;
  format(value: number): string;
  /** A smaller difference counts as none. */
  least?: number;
  showsShare?: boolean;
}

export function Delta({ a, b, format, least = Number.EPSILON, showsShare }: DeltaProps) {
  if (a == null || b == null) return null;
  if (Math.abs(b - a) < least) return <span class="faint">=</span>;
  const share = Math.abs(b - a) / a;
  const sign = b > a ? "+" : "−";
  return (
    <span class="delta" data-trend={share < NOISE ? "level" : b > a ? "up" : "down"}>
      {sign}
      {format(Math.abs(b - a))}
      {showsShare && a > 0 && ` (${sign}${formatPercent(share)})`}
    </span>
  );
}

export function Figures({ a, b }: { a: Measured; b: Measured }) {
  return (
    <table class="figures">
      <thead>
        <tr>
          <td />
          <th scope="col">A</th>
          <th scope="col">B</th>
          <th scope="col">Change</th>
        </tr>
      </thead>
      <tbody>
        {MEASURES.filter(([, key]) => (a[key] ?? b[key]) != null).map(([name, key, format]) => (
          <tr key={key}>
            <th scope="row">{name}</th>
            <td>{format(a[key])}</td>
            <td>{format(b[key])}</td>
            <td>
              <Delta
                a={a[key]}
                b={b[key]}
                format={format}
                least={key.endsWith("_ms") ? LEAST_MS : undefined}
                showsShare
              />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
