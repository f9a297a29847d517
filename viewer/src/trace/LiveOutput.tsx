import { useLayoutEffect, useRef } from "preact/hooks";
import { MessageCard } from "../content/Conversation";
import { Text } from "../content/Text";
import { useCell } from "../data/cell";
import type { Node, Structure } from "./outline";
import { isWithin } from "./relatives";
import type { Speech } from "./speech";

const MOST_SPEAKERS = 8;
const TAIL_CHARACTERS = 12_000;
const NEAR_END_PX = 40;

/** What a run, or the model runs below it, are saying now. Between two calls, the last words stay. */
export function LiveOutput({
  structure,
  node,
  speech,
}: {
  structure: Structure;
  node: Node;
  speech: Speech;
}) {
  const version = useCell(speech.version);
  const holder = useRef<HTMLDivElement>(null);
  const follows = useRef(true);

  useLayoutEffect(() => {
    const scroller = holder.current?.closest(".pane-body");
    if (!scroller) return;
    let lastTop = scroller.scrollTop;
    const look = () => {
      const { scrollHeight, scrollTop, clientHeight } = scroller;
      const isNearEnd = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
      if (isNearEnd || scrollTop < lastTop) follows.current = isNearEnd;
      lastTop = scrollTop;
    };
    scroller.addEventListener("scroll", look);
    return () => scroller.removeEventListener("scroll", look);
  }, []);

  // Words can come before their run does, and are then shown under the root.
  const speakers = speech.speakers
    .map((spanId) => ({ spanId, at: structure.bySpan.get(spanId) }))
    .filter(({ at }) => (at ? isWithin(at, node) : !node.parent));
  const speaking = speakers.filter(({ at }) => !at || at.run.status === "running");
  const shown = speaking.length > 0 ? speaking.slice(0, MOST_SPEAKERS) : speakers.slice(-1);

  useLayoutEffect(() => {
    if (follows.current && speaking.length > 0) holder.current?.scrollIntoView({ block: "end" });
  }, [version]);

  return (
    <div ref={holder} class="turns live-output" data-is-speaking={speaking.length > 0}>
      {shown.map(({ spanId, at }) => {
        const text = speech.textOf(spanId) ?? "";
        const tail = text.length > TAIL_CHARACTERS ? `…${text.slice(-TAIL_CHARACTERS)}` : text;
        return (
          <MessageCard key={spanId} speaker="assistant" name={at === node ? "" : at?.run.name} text={text}>
            <Text text={tail} first={Infinity} />
          </MessageCard>
        );
      })}
      {shown.length === 0 && (
        <p class="faint">{node.run.status === "running" ? "No output yet" : "No output"}</p>
      )}
    </div>
  );
}
