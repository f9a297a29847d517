import { Compass } from "lucide-preact";
import { useCell } from "../data/cell";
import { access } from "../data/http";
import { useRoute } from "../router";
import { Boundary, Notice } from "../ui/Notice";
import { TokenPrompt } from "./TokenPrompt";
import "./shell.css";

function View({ path }: { path: string }) {
  return <Notice icon={Compass} title={`There is no page at ${path}`} />;
}

export function App() {
  const { path } = useRoute();
  const { token, isWanted } = useCell(access);
  return (
    <>
      {isWanted && <TokenPrompt wasRefused={token !== null} />}
      <main id="main" hidden={isWanted}>
        <Boundary key={path} what="page">
          <View path={path} />
        </Boundary>
      </main>
    </>
  );
}
