import { ArrowUpRight } from "lucide-preact";
import { useLayoutEffect, useMemo } from "preact/hooks";
import { type Fields, textOf } from "../content/json";
import { isReasoning, Part } from "../content/Part";
import { Text } from "../content/Text";
import { Value } from "../content/Value";
import { useLoad } from "../data/hooks";
import { queries } from "../data/queries";
import { source } from "../data/source";
import type { RunEntry, Trace } from "../data/types";
import { formatCost, formatCount, formatDuration, formatFullTime, formatTime, plural } from "../format";
import { Scores } from "../list/TraceRow";
import { href, Link } from "../router";
import { StatusBadge } from "../ui/Status";
import { saidBy } from "./exchange";

const SPEECH_PAUSE_MS = 80;

async function rootOf(traceId: string, signal: AbortSignal): Promise<RunEntry | undefined> {
  const { items } = await queries.runs({ trace_id: traceId, is_root: true, limit: 1 }, signal);
  return (
    await source.bodies(
      traceId,
      items.map((run) => run.span_id),
      signal,
    )
  )[0];
}

/** One trace as a question and its answer. `speech` changes whenever one of its models has said more. */
export function Turn({ trace, speech }: { trace: Trace; speech: unknown }) {
  const { trace_id: id, status } = trace;
  const { data: root, error } = useLoad((signal) => rootOf(id, signal), [id, status]);
  return (
    <li class="turn">
      <time class="faint" dateTime={trace.start_time} title={formatFullTime(trace.start_time)}>
        {formatTime(trace.start_time)}
      </time>
      <div class="turn-question">
        <span class="visually-hidden">User:</span>
        <Said speaker="user" fields={root?.inputs} preview={trace.input_preview} />
      </div>
      <div class="turn-answer">
        <span class="visually-hidden">Reply:</span>
        {status === "running" ? (
          <Speech traceId={id} speech={speech} />
        ) : status === "error" && root?.error ? (
          <div class="turn-error">
            <Text
              format="plain"
              first={600}
              text={[root.error.type, root.error.message].filter(textOf).join(": ")}
            />
          </div>
        ) : (
          <Said speaker="assistant" fields={root?.outputs} preview={trace.output_preview} />
        )}
        {error && <p class="danger">Only the start of this turn could be loaded: {error.message}</p>}
      </div>
      <div class="turn-facts faint">
        {status !== "ok" && <StatusBadge status={status} />}
        {trace.error_count > 0 && status !== "error" && (
          <span class="badge warning">{plural(trace.error_count, "failed run")}</span>
        )}
        {trace.duration_ms != null && <span>{formatDuration(trace.duration_ms)}</span>}
        {trace.total_tokens != null && <span>{formatCount(trace.total_tokens)} tokens</span>}
        {trace.cost != null && <span>{formatCost(trace.cost)}</span>}
        <Scores feedback={trace.feedback} />
        <Link href={href(`/traces/${id}`)}>
          Open trace
          <ArrowUpRight />
        </Link>
      </div>
    </li>
  );
}

function Said({
  speaker,
  fields,
  preview,
}: {
  speaker: "user" | "assistant";
  fields?: Fields;
  preview: string;
}) {
  const message = useMemo(() => fields && saidBy(speaker, fields), [speaker, fields]);
  if (!fields || Object.keys(fields).length === 0)
    return preview ? <Text text={preview} format="plain" /> : <p class="faint">Nothing recorded</p>;
  if (!message?.content) return <Value fields={fields} />;
  const attachments = message.parts.filter((part) => !isReasoning(part)).slice(0, 20);
  return (
    <>
      <Text text={message.content} format={speaker === "user" ? "plain" : "markdown"} />
      {attachments.map((part, index) => (
        <Part key={index} part={part} />
      ))}
    </>
  );
}

function Speech({ traceId, speech }: { traceId: string; speech: unknown }) {
  const { data = {}, reload } = useLoad(
    (signal) => source.texts(traceId, signal),
    [traceId],
    SPEECH_PAUSE_MS,
  );
  useLayoutEffect(() => {
    if (speech) reload();
  }, [speech, reload]);
  return <Text text={Object.values(data).join("\n\n")} />;
}
