import { useState } from "preact/hooks";
import { useLoad } from "../data/hooks";
import { queries } from "../data/queries";
import type { Trace } from "../data/types";
import { formatCost, formatDuration, formatTime } from "../format";
import { changed, href, Link, useRoute } from "../router";
import { Failure, Loading } from "../ui/Notice";
import { StatusIcon } from "../ui/Status";

const LISTED = 30;
const ID_START = /^[0-9a-f][0-9a-f-]{7,35}$/i;

/** Offers traces for one side. Until something is typed, they have the name that the other side's has. */
export function Picker({ side, otherId }: { side: "a" | "b"; otherId: string }) {
  const { params } = useRoute();
  const [typed, setTyped] = useState("");
  const search = typed.trim();
  const { data, error, reload } = useLoad((signal) => candidates(search, otherId, signal), [search, otherId]);
  return (
    <div class="picker">
      <h1>Choose a trace to compare{otherId && " with"}</h1>
      <input
        class="field"
        type="search"
        aria-label="Search traces"
        placeholder="Search all traces, or paste an id"
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
      {error && <Failure error={error} what="traces" retry={reload} />}
      {!data && !error && <Loading />}
      {data?.length === 0 && <p class="faint">No other trace was found.</p>}
      <ul>
        {data?.map((trace) => (
          <li key={trace.trace_id}>
            <Link href={href("/compare", changed(params, { [side]: trace.trace_id, step: null }))}>
              <StatusIcon status={trace.status} />
              <strong class="truncate">{trace.name}</strong>
              <span class="muted truncate">{trace.input_preview}</span>
              <span class="faint number">{formatDuration(trace.duration_ms)}</span>
              <span class="faint number">{formatCost(trace.cost)}</span>
              <span class="faint number">{formatTime(trace.start_time)}</span>
            </Link>
          </li>
        ))}
      </ul>
    </div>
  );
}

async function candidates(search: string, otherId: string, signal: AbortSignal): Promise<Trace[]> {
  async function listed(query: Record<string, string | string[] | undefined>): Promise<Trace[]> {
    const { items } = await queries.traces({ ...query, limit: LISTED }, signal);
    return items.filter((trace) => trace.trace_id !== otherId);
  }
  if (search) {
    const found = ID_START.test(search) ? await queries.locate(search, signal) : [];
    return listed(found.length > 0 ? { trace_id: found.map((each) => each.trace_id) } : { q: search });
  }
  const other = otherId ? (await queries.traces({ trace_id: otherId }, signal)).items[0] : undefined;
  const alike = other ? await listed({ name: other.name, project: other.project }) : [];
  return alike.length > 0 ? alike : listed({});
}
