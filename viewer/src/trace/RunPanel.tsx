import { MessageSquarePlus } from "lucide-preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { textOf } from "../content/json";
import { conversationIn } from "../content/messages";
import { rendersMarkdown } from "../content/Text";
import { Value } from "../content/Value";
import { useCell } from "../data/cell";
import { useLoad } from "../data/hooks";
import { ApiError } from "../data/http";
import { remember } from "../data/preferences";
import { source } from "../data/source";
import type { RunEntry, Tree } from "../data/types";
import { useRoute } from "../router";
import { useKeys } from "../ui/keys";
import { Boundary, Failure, Loading } from "../ui/Notice";
import { StatusBadge } from "../ui/Status";
import { RunFacts } from "./Facts";
import { FeedbackForm, FeedbackList } from "./Feedback";
import { LiveOutput } from "./LiveOutput";
import { Outcome } from "./Outcome";
import type { Node, Structure } from "./outline";
import { Events, RawRun, RunDetails } from "./RunDetails";
import { RunIcon } from "./RunIcon";
import { neighbouringCall } from "./relatives";
import { isEmpty, Section } from "./Section";
import type { Speech } from "./speech";
import { useMarks } from "./useMarks";
import { useParam } from "./useParam";

const TABS = [
  ["", "Overview"],
  ["details", "Details"],
  ["json", "JSON"],
] as const;

interface RunPanelProps {
  tree: Tree;
  structure: Structure;
  speech: Speech;
  node: Node;
  onSelect(node: Node): void;
  onChange(): void;
}

interface Bodies {
  own: RunEntry;
  before?: RunEntry;
  after?: RunEntry;
}

/** Give it the run's span id as its key. */
export function RunPanel(props: RunPanelProps) {
  const { tree, structure, node, onSelect, onChange } = props;
  const { run } = node;
  const [tab, setTab] = useParam("tab");
  const [isRating, setRating] = useState(false);
  const { data: bodies, error, reload } = useBodies(structure, node);
  const scroller = useRef<HTMLDivElement>(null);
  const rateButton = useRef<HTMLButtonElement>(null);
  useMarks(scroller, useRoute().params.get("q") ?? "");
  useKeys({ f: () => setRating(true) });
  const feedback = tree.feedback.filter((item) => item.run_id === run.id);

  function endRating(isSaved: boolean): void {
    setRating(false);
    rateButton.current?.focus();
    if (isSaved) onChange();
  }

  return (
    <section class="pane run-panel" aria-label="Selected run">
      <div class="pane-tools">
        <RunIcon type={run.run_type} />
        <h2 class="truncate">{run.name.slice(0, 200)}</h2>
        {run.status !== "ok" && <StatusBadge status={run.status} />}
        <fieldset class="segments" aria-label="View">
          {TABS.map(([name, label]) => (
            <button key={name} type="button" aria-pressed={tab === name} onClick={() => setTab(name)}>
              {label}
            </button>
          ))}
        </fieldset>
        {source.actions && (
          <button
            ref={rateButton}
            type="button"
            class="button"
            aria-expanded={isRating}
            aria-label="Feedback"
            title="Give feedback on this run (f)"
            onClick={() => setRating(!isRating)}
          >
            <MessageSquarePlus />
            <span class="wide-only">Feedback</span>
          </button>
        )}
      </div>
      {isRating && source.actions && (
        <FeedbackForm runId={run.id} actions={source.actions} onClose={endRating} />
      )}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls needs the keyboard too */}
      <div ref={scroller} class="pane-body" tabIndex={0} aria-busy={!bodies && !error}>
        <Boundary key={tab} what="run">
          {tab !== "json" && <RunFacts run={run} finishReason={textOf(bodies?.own.outputs?.finish_reason)} />}
          {tab !== "json" && tab !== "details" && (
            <>
              <Outcome structure={structure} node={node} body={bodies?.own} onSelect={onSelect} />
              {feedback.length > 0 && (
                <Section title="Feedback">
                  <FeedbackList items={feedback} />
                </Section>
              )}
            </>
          )}
          {!bodies ? (
            error ? (
              <Failure error={error} what="run" retry={reload} />
            ) : (
              <Loading />
            )
          ) : tab === "json" ? (
            <RawRun body={bodies.own} />
          ) : tab === "details" ? (
            <RunDetails run={run} body={bodies.own} />
          ) : (
            <Overview {...props} bodies={bodies} />
          )}
        </Boundary>
      </div>
    </section>
  );
}

/** A chat model's neighbours show which of its messages are new, and what its tool calls returned. */
function useBodies(structure: Structure, node: Node) {
  const { trace_id: traceId, span_id: spanId, run_type: type, status } = node.run;
  const [before, after] = useMemo(
    () =>
      ([-1, 1] as const).map((way) =>
        type === "chat_model" ? neighbouringCall(structure, node, way)?.run.span_id : undefined,
      ),
    [structure, node, type],
  );
  const loaded = useLoad(
    async (signal): Promise<Bodies> => {
      const wanted = [spanId, before, after];
      const runs = await source.bodies(
        traceId,
        wanted.filter((span) => span !== undefined),
        signal,
      );
      const [own, ...others] = wanted.map((span) => runs.find((run) => run.span_id === span));
      if (!own) throw new ApiError(404, "It is no longer in the store.");
      return { own, before: others[0], after: others[1] };
    },
    [traceId, spanId],
  );
  const stage = `${status} ${before} ${after}`;
  const loadedStage = useRef(stage);
  useEffect(() => {
    if (stage !== loadedStage.current || loaded.error) loaded.reload();
    loadedStage.current = stage;
  }, [stage, structure]);
  return loaded;
}

function Overview({
  structure,
  speech,
  node,
  bodies: { own, before, after },
}: RunPanelProps & { bodies: Bodies }) {
  const told = useMemo(() => conversationIn(own.inputs), [own]);
  const toldBefore = useMemo(() => conversationIn(before?.inputs), [before]);
  const toldAfter = useMemo(() => conversationIn(after?.inputs), [after]);
  const isOpen = own.end_us == null && isEmpty(own.outputs);
  const events = own.events?.filter((event) => event.name !== "__interrupt__") ?? [];
  return (
    <>
      <Section title="Input" value={own.inputs} tools={<MarkdownSwitch />}>
        {own.inputs && !isEmpty(own.inputs) ? (
          <Value fields={own.inputs} earlier={toldBefore} earlierName="the previous call" />
        ) : (
          <p class="faint">No input</p>
        )}
      </Section>
      <Section title="Output" value={own.outputs}>
        {isOpen ? (
          <LiveOutput structure={structure} node={node} speech={speech} />
        ) : own.outputs && !isEmpty(own.outputs) ? (
          <Value fields={own.outputs} earlier={told} earlierName="the input" later={toldAfter} />
        ) : (
          <p class="faint">No output</p>
        )}
      </Section>
      {events.length > 0 && (
        <Section title="Events" value={events}>
          <Events run={node.run} events={events} />
        </Section>
      )}
    </>
  );
}

function MarkdownSwitch() {
  const isOn = useCell(rendersMarkdown);
  function toggle(): void {
    remember("markdown", isOn ? "off" : null);
    rendersMarkdown.set(!isOn);
  }
  return (
    <label class="markdown-switch" title="Untick to see each text exactly as it was">
      <input type="checkbox" checked={isOn} onChange={toggle} />
      Markdown
    </label>
  );
}
