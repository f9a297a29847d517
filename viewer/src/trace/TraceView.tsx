import { useTitle } from "../router";
import { Failure, Loading } from "../ui/Notice";
import type { Node } from "./outline";
import { RunPanel } from "./RunPanel";
import { RunTree } from "./RunTree";
import { Split } from "./Split";
import { TraceHeader } from "./TraceHeader";
import { useLiveTree } from "./useLiveTree";
import { useParam } from "./useParam";
import "./trace.css";

export function TraceView({ traceId }: { traceId: string }) {
  const { loaded, error, reload, speech } = useLiveTree(traceId);
  const [spanId, setSpanId] = useParam("run");
  useTitle(loaded?.tree.trace.name);
  if (!loaded) return error ? <Failure error={error} what="trace" retry={reload} /> : <Loading />;
  const { tree, structure } = loaded;
  const named = structure.bySpan.get(spanId);
  const selected = named ?? structure.nodes[0];
  const shared = { tree, structure, speech };
  const select = (node: Node, isByKey?: boolean) => setSpanId(node.run.span_id, isByKey);
  return (
    <>
      <TraceHeader trace={tree.trace} />
      {spanId && !named && (
        <p class="pane-alert" role="alert">
          This trace has no run {spanId}, so its root is shown.
        </p>
      )}
      {selected && (
        <Split>
          <RunTree {...shared} selected={selected} onSelect={select} />
          <RunPanel
            key={selected.run.span_id}
            {...shared}
            node={selected}
            onSelect={select}
            onChange={reload}
          />
        </Split>
      )}
    </>
  );
}
