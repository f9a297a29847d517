import { ArrowUpRight } from "lucide-preact";
import { Some } from "../content/Fold";
import { Value } from "../content/Value";
import { useLoad } from "../data/hooks";
import { source } from "../data/source";
import type { RunRow } from "../data/types";
import { href, Link } from "../router";
import { RunIcon } from "../trace/RunIcon";
import { isEmpty, Section } from "../trace/Section";
import { Boundary, Failure, Loading } from "../ui/Notice";
import { Figures } from "./Figures";
import { CHANGE_LABELS, type Difference, loadDifferences, runOf, type Step, usageOf } from "./steps";
import { TextDiff } from "./TextDiff";

export function StepPanel({ step }: { step: Step }) {
  const { a, b, change } = step;
  const run = runOf(step);
  return (
    <section class="pane" aria-label="Selected step">
      <div class="pane-tools">
        <RunIcon type={run.run_type} />
        <h2 class="truncate">{run.name.slice(0, 200)}</h2>
        <span class="badge change" data-change={change}>
          {CHANGE_LABELS[change]}
        </span>
        <span class="step-links">
          {a && <RunLink run={a} side="A" />}
          {b && <RunLink run={b} side="B" />}
        </span>
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls needs the keyboard too */}
      <div class="pane-body" tabIndex={0}>
        <Boundary what="step">
          <Figures a={{ ...a, ...usageOf(a) }} b={{ ...b, ...usageOf(b) }} />
          {a && b && change === "changed" ? <Differences a={a} b={b} /> : <Whole run={run} />}
        </Boundary>
      </div>
    </section>
  );
}

function RunLink({ run, side }: { run: RunRow; side: string }) {
  return (
    <Link class="button quiet" href={href(`/traces/${run.trace_id}`, { run: run.span_id })}>
      <span>
        <span class="wide-only">Open in </span>
        {side}
      </span>
      <ArrowUpRight />
    </Link>
  );
}

function Differences({ a, b }: { a: RunRow; b: RunRow }) {
  const { data, error, reload } = useLoad((signal) => loadDifferences(a, b, signal), [a, b]);
  if (!data) return error ? <Failure error={error} what="differences" retry={reload} /> : <Loading />;
  // A long conversation would push the reason for a failure out of sight.
  const isValue = ({ path }: Difference) => Number(/^(?:in|out)puts/.test(path));
  return (
    <Some items={data.toSorted((first, second) => isValue(first) - isValue(second))} atOnce={20}>
      {(difference, index) => <TextDiff key={index} difference={difference} />}
    </Some>
  );
}

/** A step that one trace lacks, or that is the same in both. */
function Whole({ run }: { run: RunRow }) {
  const { data, error, reload } = useLoad(
    (signal) => source.bodies(run.trace_id, [run.span_id], signal),
    [run],
  );
  if (!data) return error ? <Failure error={error} what="run" retry={reload} /> : <Loading />;
  const { inputs, outputs, error: failure } = data[0] ?? {};
  return Object.entries({ Error: failure, Input: inputs, Output: outputs }).map(
    ([title, fields]) =>
      fields &&
      !isEmpty(fields) && (
        <Section key={title} title={title} value={fields}>
          <Value fields={fields} />
        </Section>
      ),
  );
}
