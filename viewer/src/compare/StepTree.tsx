import { useMemo } from "preact/hooks";
import { formatCost, formatCount, formatDuration } from "../format";
import { RunIcon } from "../trace/RunIcon";
import { describe } from "../trace/RunLine";
import { PlumbingSwitch, useShowsPlumbing } from "../trace/Tools";
import { useParam } from "../trace/useParam";
import { type Item, VirtualTree } from "../trace/VirtualTree";
import { StatusIcon } from "../ui/Status";
import { Delta, LEAST_MS } from "./Figures";
import { CHANGE_LABELS, keyOf, type Placed, placed, plumbingOf, runOf, type Step, usageOf } from "./steps";

interface StepTreeProps {
  steps: Step[];
  selected: Step;
  onSelect(step: Step, isByKey: boolean): void;
}

export function StepTree({ steps, selected, onSelect }: StepTreeProps) {
  const [same, setSame] = useParam("same");
  const showsPlumbing = useShowsPlumbing();
  const plumbing = useMemo(() => plumbingOf(steps), [steps]);
  const rows = useMemo(
    () => placed(steps, showsPlumbing ? new Set() : plumbing, same !== "hidden"),
    [steps, plumbing, showsPlumbing, same],
  );
  const counts = useMemo(
    () =>
      Map.groupBy(
        steps.filter((step) => showsPlumbing || !plumbing.has(step)),
        (step) => step.change,
      ),
    [steps, plumbing, showsPlumbing],
  );
  const longestMs = useMemo(
    () => steps.reduce((most, { a, b }) => Math.max(most, a?.duration_ms ?? 0, b?.duration_ms ?? 0), 0),
    [steps],
  );

  function itemAt(index: number): Item {
    const { step, level, position, siblings } = rows[index] as Placed;
    const content = <StepLine step={step} longestMs={longestMs} />;
    const description = `${CHANGE_LABELS[step.change]}: ${describe(runOf(step))}`;
    return { key: keyOf(step), description, level, position, siblingCount: siblings.count, content };
  }

  return (
    <section class="pane steps" aria-label="Steps">
      <div class="pane-tools step-counts">
        {(["changed", "removed", "added", "same"] as const).map(
          (change) =>
            counts.has(change) && (
              <span key={change} class="badge change" data-change={change}>
                {CHANGE_LABELS[change]} <b>{formatCount(counts.get(change)?.length)}</b>
              </span>
            ),
        )}
        <button
          type="button"
          class="button"
          aria-pressed={same === "hidden"}
          onClick={() => setSame(same ? "" : "hidden")}
        >
          Differences only
        </button>
        <PlumbingSwitch count={plumbing.size} />
      </div>
      <div class="tree-head" aria-hidden="true">
        <span class="row-label">Step</span>
        <span class="row-tokens row-delta">Tokens</span>
        <span class="row-cost row-delta">Cost</span>
        <span class="row-duration row-delta">Duration</span>
        <span class="row-pair">A and B</span>
      </div>
      <VirtualTree
        label="Steps"
        count={rows.length}
        itemAt={itemAt}
        selected={rows.findIndex((row) => row.step === selected)}
        selectedKey={`${keyOf(selected)} ${same}`}
        onSelect={(index, isByKey) => onSelect((rows[index] as Placed).step, isByKey)}
      />
    </section>
  );
}

function StepLine({ step, longestMs }: { step: Step; longestMs: number }) {
  const { a, b, change, differences } = step;
  const run = runOf(step);
  const fields = [...new Set(differences.map(({ path }) => path.split(/[.[]/, 1)[0]))];
  // What one side lacks is all added, or all saved.
  const [before, after] = [a, b].map((side) =>
    side ? { ...usageOf(side), ms: side.duration_ms } : { total_tokens: 0, cost: 0, ms: 0 },
  );
  const failed = [b, a].find((side) => side && side.status !== "ok");
  return (
    <>
      <div class="row-label" data-is-faint={change === "same"}>
        <RunIcon type={run.run_type} />
        <span class="row-name truncate">{run.name.slice(0, 200)}</span>
        {failed && <StatusIcon status={failed.status} />}
        <span class="row-note change truncate" data-change={change}>
          {change === "changed" ? fields.join(", ") : change !== "same" && CHANGE_LABELS[change]}
        </span>
      </div>
      <span class="row-tokens row-delta">
        <Delta a={before?.total_tokens} b={after?.total_tokens} format={formatCount} />
      </span>
      <span class="row-cost row-delta">
        <Delta a={before?.cost} b={after?.cost} format={formatCost} />
      </span>
      <span class="row-duration row-delta">
        <Delta a={before?.ms} b={after?.ms} format={formatDuration} least={LEAST_MS} />
      </span>
      <div
        class="row-pair"
        title={`${formatDuration(a?.duration_ms)} in A, ${formatDuration(b?.duration_ms)} in B`}
      >
        {[a, b].map((side, index) => (
          <div
            key={index}
            data-side={index ? "b" : "a"}
            style={{ width: side ? `max(2px, ${(100 * (side.duration_ms ?? 0)) / (longestMs || 1)}%)` : "0" }}
          />
        ))}
      </div>
    </>
  );
}
