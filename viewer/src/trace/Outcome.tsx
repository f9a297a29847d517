import { ArrowRight, Ban, CirclePause, CircleX, Unplug } from "lucide-preact";
import { Fold } from "../content/Fold";
import { JsonTree } from "../content/JsonTree";
import { fieldsOf, textOf } from "../content/json";
import { Text } from "../content/Text";
import type { RunEntry } from "../data/types";
import { CopyButton } from "../ui/CopyButton";
import type { Node, Structure } from "./outline";
import { isModelCall, neighbouringCall, originOf, pauseBelow } from "./relatives";

const MOST_TRACEBACK_CHARACTERS = 50_000;
const LIBRARY_FRAME = /^\s.*[/\\](?:site-packages|dist-packages|node_modules|lib[/\\]python3[^/\\]*)[/\\]/;
const ENDINGS = {
  cancelled: [Ban, "Cancelled", "It was stopped before it finished, and did not fail."],
  interrupted: [CirclePause, "Interrupted", "It paused to wait for a person."],
  abandoned: [Unplug, "Abandoned", "Its program stopped reporting before this run ended."],
} as const;

interface OutcomeProps {
  structure: Structure;
  node: Node;
  body?: RunEntry;
  onSelect(node: Node): void;
}

/** Why a run did not end well, if it did not. */
export function Outcome(props: OutcomeProps) {
  const { status } = props.node.run;
  if (status === "ok" || status === "running") return null;
  if (status === "error") return <Failed {...props} />;
  const [Icon, title, meaning] = ENDINGS[status];
  const pauses = props.body?.events?.filter((event) => event.name === "__interrupt__") ?? [];
  const pause = status === "interrupted" ? pauseBelow(props.structure, props.node) : undefined;
  const asked = pauses.map((pause) => fieldsOf(pause.data).value).filter((value) => value != null);
  return (
    <div class="outcome" data-status={status}>
      <h3>
        <Icon />
        {title}
      </h3>
      <p class="muted">{meaning}</p>
      {asked.length > 0 && <JsonTree value={asked.length === 1 ? asked[0] : asked} />}
      {pause && <Jump label={`It paused in ${pause.run.name}`} onClick={() => props.onSelect(pause)} />}
    </div>
  );
}

function Failed({ structure, node, body, onSelect }: OutcomeProps) {
  const { type, message, traceback } = fieldsOf(body?.error);
  const trail = textOf(traceback);
  const origin = originOf(structure, node);
  const call = origin || isModelCall(node) ? undefined : neighbouringCall(structure, node, -1);
  const next = origin ?? call;
  return (
    <div class="outcome" data-status="error">
      <h3>
        <CircleX />
        <span class="truncate">{textOf(type)?.slice(0, 200) || "Error"}</span>
      </h3>
      <Text text={textOf(message) ?? node.run.error ?? ""} format="plain" first={1500} />
      {next && (
        <Jump
          label={origin ? `It began in ${origin.run.name}` : "The model call before it"}
          onClick={() => onSelect(next)}
        />
      )}
      {trail && (
        <Fold class="part" summary="Traceback" startsOpen={!origin}>
          <div class="traceback">
            <Traceback text={trail} />
            <CopyButton text={trail} label="Copy the traceback" />
          </div>
        </Fold>
      )}
    </div>
  );
}

function Jump({ label, onClick }: { label: string; onClick(): void }) {
  return (
    <button type="button" class="button" onClick={onClick}>
      <span class="truncate">{label.slice(0, 200)}</span>
      <ArrowRight />
    </button>
  );
}

/** Libraries' frames recede, so that the program's own stand out. */
function Traceback({ text }: { text: string }) {
  if (text.length > MOST_TRACEBACK_CHARACTERS) return <Text text={text} format="code" />;
  let isLibrary = false;
  const lines = text
    .trimEnd()
    .split("\n")
    .map((line, index) => {
      if (!line.startsWith("    ") || /^\s+at /.test(line)) isLibrary = LIBRARY_FRAME.test(line);
      return (
        <div key={index} class={isLibrary ? "faint" : undefined}>
          {line || " "}
        </div>
      );
    });
  return <div class="text text-code">{lines}</div>;
}
