import type { Group } from "../data/types";
import { formatCost, formatCount, formatDuration, formatPercent, formatShortCount } from "../format";
import { changed, href, Link } from "../router";
import { paint } from "./Chart";
import { type Split, tokensOf } from "./measures";
import { COLORS } from "./statistics";

const COLUMNS: [string, (group: Group) => string][] = [
  ["Count", (group) => formatCount(group.count)],
  ["Errors", (group) => formatCount(group.errors)],
  ["Error rate", (group) => formatPercent(group.error_rate)],
  ["Median", (group) => formatDuration(group.p50_ms)],
  ["p95", (group) => formatDuration(group.p95_ms)],
  ["First token", (group) => formatDuration(group.first_token_p50_ms)],
  ["Tokens", (group) => formatShortCount(tokensOf(group) || null)],
  ["Cost", (group) => formatCost(group.cost)],
];

/** The whole period's figures for each value of the split. */
export function Ranking({
  groups,
  split,
  filters,
}: {
  groups: Group[];
  split: Split;
  filters: URLSearchParams;
}) {
  const label = split.by ? split.label : "Trace name";
  return (
    <div class="card ranking">
      <table aria-label={`By ${label.toLowerCase()}`}>
        <thead>
          <tr>
            {[label, ...COLUMNS.map(([title]) => title)].map((title) => (
              <th key={title} scope="col">
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {groups.map((group, place) => {
            const [key] = group.keys;
            return (
              <tr key={key}>
                <th scope="row" class="truncate">
                  {split.by && <span class="swatch" style={paint(COLORS[place] ?? "slate")} />}
                  {key ? (
                    <Link href={href("/", changed(filters, { [split.by ?? "name"]: key }))}>{key}</Link>
                  ) : (
                    "(none)"
                  )}
                </th>
                {COLUMNS.map(([title, read]) => (
                  <td key={title} class="number">
                    {read(group)}
                  </td>
                ))}
              </tr>
            );
          })}
        </tbody>
      </table>
    </div>
  );
}
