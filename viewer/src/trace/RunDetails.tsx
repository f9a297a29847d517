import { useMemo } from "preact/hooks";
import { Some } from "../content/Fold";
import { JsonTree } from "../content/JsonTree";
import { asText } from "../content/json";
import { Text } from "../content/Text";
import { Data } from "../content/Value";
import type { JsonObject, RunEntry, RunRow } from "../data/types";
import { formatDuration, formatFullTime } from "../format";
import { CopyButton } from "../ui/CopyButton";
import { kindName } from "./RunIcon";
import { isEmpty, Section } from "./Section";

export function RunDetails({ run, body }: { run: RunRow; body: RunEntry }) {
  return (
    <>
      <dl class="properties">
        <dt>Type</dt>
        <dd>{kindName(run.run_type)}</dd>
        <dt>Started</dt>
        <dd>{formatFullTime(run.start_time)}</dd>
        <dt>Run id</dt>
        <dd>
          <code>{run.id}</code>
          <CopyButton text={run.id} label="Copy the run's id" />
        </dd>
        <dt>Tags</dt>
        <dd>
          {run.tags?.length ? (
            <Some items={run.tags} atOnce={50}>
              {(tag) => (
                <span key={tag} class="badge">
                  {tag.slice(0, 60)}
                </span>
              )}
            </Some>
          ) : (
            <span class="faint">None</span>
          )}
        </dd>
      </dl>
      {!isEmpty(body.metadata) && (
        <Section title="Metadata" value={body.metadata}>
          <Data value={body.metadata} />
        </Section>
      )}
      {!isEmpty(run.usage) && (
        <Section title="Usage" value={run.usage}>
          <Data value={run.usage} />
        </Section>
      )}
    </>
  );
}

export function Events({ run, events }: { run: RunRow; events: JsonObject[] }) {
  return (
    <div class="turns">
      <Some items={events} atOnce={20}>
        {({ name, time, data }, index) => (
          <div key={index} class="box feedback">
            <header>
              <strong class="truncate">{asText(name).slice(0, 200)}</strong>
              {typeof time === "string" && (
                <time class="faint number" dateTime={time}>
                  after {formatDuration(Math.max(0, Date.parse(time) - Date.parse(run.start_time)))}
                </time>
              )}
            </header>
            {data != null && <JsonTree value={data} />}
          </div>
        )}
      </Some>
    </div>
  );
}

export function RawRun({ body }: { body: RunEntry }) {
  const text = useMemo(() => asText(body), [body]);
  return (
    <Section title="Stored run" value={body}>
      <div class="box">
        <Text text={text} format="json" first={30_000} />
      </div>
    </Section>
  );
}
