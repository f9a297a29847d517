import { useEffect, useRef } from "preact/hooks";
import { ChartsView } from "../charts/ChartsView";
import { CompareView } from "../compare/CompareView";
import { useCell } from "../data/cell";
import { access } from "../data/http";
import { TracesView } from "../list/TracesView";
import { useRoute } from "../router";
import { ThreadsView } from "../threads/ThreadsView";
import { TraceView } from "../trace/TraceView";
import { Boundary } from "../ui/Notice";
import { ConnectionBanner, Header } from "./Header";
import { TokenPrompt } from "./TokenPrompt";
import "./shell.css";

function View({ path }: { path: string }) {
  const traceId = /^\/traces\/([^/]+)/.exec(path)?.[1];
  if (traceId) return <TraceView traceId={traceId} />;
  if (path === "/compare") return <CompareView />;
  if (path === "/threads") return <ThreadsView />;
  if (path === "/charts") return <ChartsView />;
  return <TracesView />;
}

export function App() {
  const { path } = useRoute();
  const { token, isWanted } = useCell(access);
  const main = useRef<HTMLElement>(null);
  // The link that was followed has gone with its view, and would leave the focus nowhere.
  useEffect(() => {
    if (path && history.state && document.activeElement === document.body) main.current?.focus();
  }, [path]);
  return (
    <>
      {!isWanted && <Header />}
      {isWanted && <TokenPrompt wasRefused={token !== null} />}
      <main ref={main} hidden={isWanted} tabIndex={-1}>
        <ConnectionBanner />
        <Boundary key={path} what="page">
          <View path={path} />
        </Boundary>
      </main>
    </>
  );
}
