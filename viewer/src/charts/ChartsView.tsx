import { TriangleAlert } from "lucide-preact";
import { useLive, useLoad } from "../data/hooks";
import { FilterBar, NoMatches } from "../filters/FilterBar";
import { exactTime, filtersOf, isFiltered } from "../filters/fields";
import { FirstTrace } from "../list/FirstTrace";
import { StaleBanner } from "../list/ListFrame";
import { changed, href, setParams, useRoute, useTitle } from "../router";
import { Failure, Loading } from "../ui/Notice";
import { Chart, paint } from "./Chart";
import { type Measure, measuresOf, SPLITS, type Split, UNSPLIT } from "./measures";
import { Ranking } from "./Ranking";
import { loadStatistics, namedSeries, type Series, type Statistics, seriesOf } from "./statistics";
import "./charts.css";

const REFRESH_PAUSE_MS = 5000;

export function ChartsView() {
  useTitle("Charts");
  const { params } = useRoute();
  const filters = filtersOf(params);
  const project = filters.get("project");
  const split = SPLITS.get(params.get("by") ?? "") ?? UNSPLIT;
  const { data, error, reload } = useLoad(
    (signal) => loadStatistics(filters, split, signal),
    [String(filters), split],
    REFRESH_PAUSE_MS,
  );
  useLive(
    { project },
    {
      onConnect: (isFirst) => isFirst || reload(),
      onChanges: ({ traces, deleted }) => traces.length + deleted.length > 0 && reload(),
    },
  );

  return (
    <>
      <h1 class="visually-hidden">Charts</h1>
      <FilterBar filters={filters}>
        <fieldset class="segments" aria-label="Split by">
          {[...SPLITS].map(([by, each]) => (
            <button key={by} type="button" aria-pressed={each === split} onClick={() => setParams({ by })}>
              {each.label}
            </button>
          ))}
        </fieldset>
      </FilterBar>
      {data === undefined ? (
        error ? (
          <Failure error={error} what="charts" retry={reload} />
        ) : (
          <Loading />
        )
      ) : (
        <StaleBanner error={error} />
      )}
      {data === null &&
        (isFiltered(filters) || split.by === "model" ? (
          <NoMatches what={split.counted.toLowerCase()} />
        ) : (
          <FirstTrace project={project} />
        ))}
      {data?.isCut && (
        <p class="banner">
          <TriangleAlert />
          There are too many names to chart to the end. Choose a shorter period, or add a filter.
        </p>
      )}
      {data && (
        <div class="charts">
          {split.by && <Legend series={namedSeries(data.ranking)} />}
          {measuresOf(split).map((measure) => (
            <Card key={measure.title} measure={measure} statistics={data} split={split} filters={filters} />
          ))}
          <Ranking groups={data.ranking} split={split} filters={filters} />
        </div>
      )}
    </>
  );
}

interface CardProps {
  measure: Measure;
  statistics: Statistics;
  split: Split;
  filters: URLSearchParams;
}

function Card({ measure, statistics, split, filters }: CardProps) {
  const series = seriesOf(statistics, measure, split);
  const [figure, note] = headline(measure, statistics, split);

  function linkTo(startMs: number, one?: Series): string {
    // The first and last intervals reach beyond the period, and count only what is within it.
    const isFirst = startMs === statistics.intervals[0]?.startMs;
    const endMs = Math.min(startMs + statistics.stepMs, exactTime(filters.get("until")) ?? Infinity);
    const since = (isFirst && filters.get("since")) || new Date(startMs).toISOString();
    const picked = split.by && one?.key ? { [split.by]: one.key } : {};
    return href(
      "/",
      changed(filters, { since, until: new Date(endMs).toISOString(), ...picked, ...measure.leadsTo }),
    );
  }

  return (
    <section class="card" aria-label={measure.title}>
      <h2>{measure.title}</h2>
      <p class="card-figure truncate">
        <strong>{figure}</strong> <span class="faint">{note}</span>
      </p>
      <Chart measure={measure} statistics={statistics} series={series} linkTo={linkTo} />
      {!split.by && series.length > 1 && <Legend series={series} />}
    </section>
  );
}

/** The figure of the whole period, and a note on it. */
function headline(measure: Measure, { total, ranking }: Statistics, split: Split): [string, string] {
  if (!split.by || measure.kind !== "percentile")
    return [measure.format(measure.read(total)), measure.note(total)];
  const medians = ranking.flatMap((group) => measure.read(group) ?? []).sort((a, b) => a - b);
  const ends = new Set([medians[0], medians.at(-1)].map((ms) => measure.format(ms ?? null)));
  return [[...ends].join(" – "), `median by ${split.label.toLowerCase()}`];
}

function Legend({ series }: { series: Pick<Series, "label" | "color">[] }) {
  return (
    <ul class="legend">
      {series.map(({ label, color }, place) => (
        <li key={place} class="truncate">
          <span class="swatch" style={paint(color)} />
          {label}
        </li>
      ))}
    </ul>
  );
}
