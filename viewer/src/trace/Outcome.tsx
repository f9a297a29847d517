import { ArrowRight, Ban, CirclePause, CircleX, Unplug } from "lucide-preact";
import { Fold } from "../content/Fold";
import { JsonTree } from "../content/JsonTree";
import { fieldsOf, textOf } from "../content/json";
import { Text } from "../content/Text";
import type { RunEntry } from "../data/types";
import { CopyButton } from "../ui/CopyButton";
import type { Node, Structure } from "./outline";
import { isModelCall, neighbouringCall, originOf } from "./relatives";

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
  const asked = pauses.map((pause) => fieldsOf(pause.data).value).filter((value) => value != null);
  return (
    <div class="outcome" data-status={status}>
      <h3>
        <Icon />
        {title}
      </h3>
      <p class="muted">{meaning}</p>
      {asked.length > 0 && <JsonTree value={asked.length === 1 ? asked[0] : asked} />}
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
      {trail && (
        <Fold class="part" summary="Traceback" startsOpen={!origin}>
          <div class="traceback">
            <Text text={trail.trimEnd()} format="code" first={20_000} />
            <CopyButton text={trail} label="Copy the traceback" />
          </div>
        </Fold>
      )}
      {next && (
        <button type="button" class="button" onClick={() => onSelect(next)}>
          <span class="truncate">
            {origin ? `It began in ${origin.run.name.slice(0, 200)}` : "The model call before it"}
          </span>
          <ArrowRight />
        </button>
      )}
    </div>
  );
}
