import { scaleLinear, scaleTime } from "d3-scale";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { formatShortCount } from "../format";
import { isPlainClick, navigate } from "../router";
import type { Measure } from "./measures";
import type { Series, Statistics } from "./statistics";

const HEIGHT = 168;
const [LEFT, RIGHT, TOP, BOTTOM] = [52, 4, 8, 22];

const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const month = new Intl.DateTimeFormat(undefined, { month: "short", year: "numeric" });
const clock = new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit" });
const moment = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

function timeLabel(time: Date, spanMs: number): string {
  if (spanMs > 300 * 86_400_000) return month.format(time);
  return (time.getHours() || time.getMinutes() ? clock : day).format(time);
}

function valueLabel(value: number, kind: Measure["kind"]): string {
  if (kind === "percentile" && value > 0)
    return value < 1000 ? `${value} ms` : `${formatShortCount(value / 1000)} s`;
  return formatShortCount(value);
}

export const paint = (color: string) => ({ color: `var(--${color})` });

interface Props {
  measure: Measure;
  statistics: Statistics;
  series: Series[];
  /** The address of the traces behind an interval, or behind one series' part of it. */
  linkTo(startMs: number, series?: Series): string;
}

/** Works as a slider over time, so that the arrow keys move along it and a screen reader says each point. */
export function Chart({ measure, statistics: { intervals, stepMs }, series, linkTo }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  const [at, setAt] = useState<{ index: number; one?: Series }>();
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0));
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);

  const isLines = measure.kind === "percentile";
  const below = (count: number, index: number) =>
    series.slice(0, count).reduce((sum, { values }) => sum + (values[index] ?? 0), 0);
  const peaks = isLines
    ? series.flatMap(({ values }) => values.map(Number))
    : intervals.map((_, index) => below(series.length, index));
  const y = scaleLinear([0, Math.max(...peaks) || 1], [HEIGHT - BOTTOM, TOP]).nice(4);
  const fromMs = intervals[0]?.startMs ?? 0;
  const spanMs = intervals.length * stepMs;
  const x = scaleTime([fromMs, fromMs + spanMs], [LEFT, width - RIGHT]);
  const slot = Math.max(0, width - LEFT - RIGHT) / intervals.length;
  const middle = (index: number) => LEFT + (index + 0.5) * slot;
  const barWidth = Math.min(slot * 0.76, 36);
  const last = intervals.length - 1;

  function pointedAt(event: MouseEvent): { index: number; one?: Series } {
    const { left = 0, top = 0 } = box.current?.getBoundingClientRect() ?? {};
    const index = Math.max(0, Math.min(last, Math.floor((event.clientX - left - LEFT) / slot)));
    const height = event.clientY - top;
    const one = series.find(({ values }, place) =>
      isLines
        ? values[index] != null && Math.abs(y(values[index]) - height) < 6
        : values[index] && y(below(place + 1, index)) <= height,
    );
    return { index, one: one?.key == null ? undefined : one };
  }

  const linkOf = ({ index, one }: { index: number; one?: Series }) => linkTo(fromMs + index * stepMs, one);

  function onClick(event: MouseEvent): void {
    if (isPlainClick(event)) navigate(linkOf(pointedAt(event)));
    else window.open(linkOf(pointedAt(event)));
  }

  function onKeyDown(event: KeyboardEvent): void {
    const index = at?.index ?? last;
    const next = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: last }[event.key];
    if (event.key === "Enter") navigate(linkOf({ index }));
    if (event.key === "Escape") setAt(undefined);
    if (next === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    setAt({ index: Math.max(0, Math.min(last, next)) });
  }

  const shown = Math.min(at?.index ?? last, last);
  const when = moment.formatRange(fromMs + shown * stepMs, fromMs + (shown + 1) * stepMs);
  const reading = ({ values }: Series) => measure.format(values[shown] ?? (isLines ? null : 0));

  return (
    <div
      ref={box}
      class="chart"
      style={{ height: `${HEIGHT}px` }}
      role="slider"
      tabIndex={0}
      aria-label={`${measure.title} over time. Enter lists the traces.`}
      aria-valuemin={0}
      aria-valuemax={last}
      aria-valuenow={shown}
      aria-valuetext={`${when}: ${series.map((each) => `${each.label} ${reading(each)}`).join(", ")}`}
      onPointerMove={(event) => setAt(pointedAt(event))}
      onPointerLeave={() => setAt(undefined)}
      onFocus={() => setAt(at ?? { index: last })}
      onBlur={() => setAt(undefined)}
      onClick={onClick}
      onKeyDown={onKeyDown}
    >
      {width > 0 && (
        <svg width={width} height={HEIGHT} aria-hidden="true">
          {at && (
            <rect
              class="chart-cursor"
              x={LEFT + shown * slot}
              y={TOP}
              width={slot}
              height={HEIGHT - TOP - BOTTOM}
            />
          )}
          {y
            .ticks(4)
            .filter(
              (tick) => tick === 0 || (peaks.some(Boolean) && (measure.kind !== "count" || tick % 1 === 0)),
            )
            .map((tick) => (
              <g key={tick} transform={`translate(0 ${Math.round(y(tick)) + 0.5})`}>
                <line x1={LEFT} x2={width - RIGHT} />
                <text x={LEFT - 8} y={4} text-anchor="end">
                  {measure.kind === "cost" && tick > 0
                    ? y.tickFormat(4, "$,f")(tick)
                    : valueLabel(tick, measure.kind)}
                </text>
              </g>
            ))}
          {x
            .ticks(Math.max(2, width / 120))
            .filter((time) => x(time) < width - 18)
            .map((time) => (
              <text key={time} x={x(time)} y={HEIGHT - 4} text-anchor="middle">
                {timeLabel(time, spanMs)}
              </text>
            ))}
          {!peaks.some(Boolean) && (
            <text x={(LEFT + width) / 2} y={HEIGHT / 2} text-anchor="middle">
              None in this period
            </text>
          )}
          {series.map(({ label, color, values }, place) => {
            const points = values.flatMap((value, index) => (value == null ? [] : [{ index, value }]));
            return (
              <g key={place} style={paint(color)} opacity={at?.one && at.one.label !== label ? 0.35 : 1}>
                {isLines && (
                  <polyline
                    points={points.map(({ index, value }) => `${middle(index)},${y(value)}`).join(" ")}
                  />
                )}
                {points.map(({ index, value }) =>
                  isLines ? (
                    <circle
                      key={index}
                      cx={middle(index)}
                      cy={y(value)}
                      r={index === at?.index ? 3.5 : points.length < 20 ? 2.5 : 0}
                    />
                  ) : (
                    <rect
                      key={index}
                      x={middle(index) - barWidth / 2}
                      y={y(below(place + 1, index))}
                      width={barWidth}
                      height={y(0) - y(value)}
                      rx={1}
                    />
                  ),
                )}
              </g>
            );
          })}
        </svg>
      )}
      {at && (
        <div
          class="overlay chart-tip"
          style={
            middle(shown) < width / 2
              ? { left: `${middle(shown) + slot / 2 + 8}px` }
              : { right: `${width - middle(shown) + slot / 2 + 8}px` }
          }
        >
          <p class="faint">{when}</p>
          {series.map((each, place) => (
            <p key={place} class="chart-reading">
              <span class="swatch" style={paint(each.color)} />
              <span class="truncate">{each.label}</span>
              <strong class="number">{reading(each)}</strong>
            </p>
          ))}
        </div>
      )}
    </div>
  );
}
