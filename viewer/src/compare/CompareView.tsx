import { ArrowLeftRight } from "lucide-preact";
import { useMemo } from "preact/hooks";
import { useLoad } from "../data/hooks";
import type { Trace } from "../data/types";
import { formatCost, formatCount, formatDuration, formatTime, plural } from "../format";
import { href, Link, useRoute, useTitle } from "../router";
import { Split } from "../trace/Split";
import { useParam } from "../trace/useParam";
import { Failure, Loading } from "../ui/Notice";
import { StatusBadge } from "../ui/Status";
import { Picker } from "./Picker";
import { StepPanel } from "./StepPanel";
import { StepTree } from "./StepTree";
import { keyOf, loadComparison } from "./steps";
import "../trace/trace.css";
import "./compare.css";

export function CompareView() {
  const { params } = useRoute();
  const [a, b] = [params.get("a") ?? "", params.get("b") ?? ""];
  useTitle("Compare");
  return a && b ? <Compared a={a} b={b} /> : <Picker key={a} side={a ? "b" : "a"} otherId={a || b} />;
}

function Compared({ a, b }: { a: string; b: string }) {
  const { data, error, reload } = useLoad((signal) => loadComparison(a, b, signal), [a, b]);
  const [key, setKey] = useParam("step");
  const selected = useMemo(
    () => data?.steps.find((step) => keyOf(step) === key) ?? data?.steps[0],
    [data, key],
  );
  if (!data || !selected) return error ? <Failure error={error} what="trace" retry={reload} /> : <Loading />;
  return (
    <>
      <header class="compare-header">
        <h1 class="visually-hidden">Compare two traces</h1>
        <Side side="a" trace={data.a} otherwise={href("/compare", { b })} />
        <Link
          class="button square"
          href={href("/compare", { a: b, b: a })}
          aria-label="Swap"
          title="Swap A and B"
        >
          <ArrowLeftRight />
        </Link>
        <Side side="b" trace={data.b} otherwise={href("/compare", { a })} />
      </header>
      <Split>
        <StepTree
          steps={data.steps}
          selected={selected}
          onSelect={(step, isByKey) => setKey(keyOf(step), isByKey)}
        />
        <StepPanel key={keyOf(selected)} step={selected} />
      </Split>
    </>
  );
}

function Side({ side, trace, otherwise }: { side: "a" | "b"; trace: Trace; otherwise: string }) {
  const letter = side.toUpperCase();
  const figures = [
    formatTime(trace.start_time),
    trace.duration_ms != null && formatDuration(trace.duration_ms),
    plural(trace.run_count, "run"),
    trace.total_tokens != null && `${formatCount(trace.total_tokens)} tokens`,
    trace.cost != null && formatCost(trace.cost),
  ];
  return (
    <div class="compared">
      <div class="trace-title">
        <span class="side" data-side={side}>
          {letter}
        </span>
        <Link class="truncate" href={href(`/traces/${trace.trace_id}`)}>
          {trace.name.slice(0, 200)}
        </Link>
        <StatusBadge status={trace.status} />
        <Link class="button quiet" href={otherwise} aria-label={`Change ${letter}`}>
          Change
        </Link>
      </div>
      <p class="muted truncate">{trace.input_preview}</p>
      <p class="faint number truncate">{figures.filter(Boolean).join(" · ")}</p>
    </div>
  );
}
