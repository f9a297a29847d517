import { Bot, CornerDownRight, MessageSquare, Settings2, User, Wrench } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { plural } from "../format";
import { CopyButton } from "../ui/CopyButton";
import { Fold, Some } from "./Fold";
import { JsonTree } from "./JsonTree";
import { decoded } from "./json";
import { type Message, type ToolCall, type Turn, toTurns } from "./messages";
import { isReasoning, Part } from "./Part";
import { Text } from "./Text";

const ICONS = new Map([
  ["system", Settings2],
  ["user", User],
  ["assistant", Bot],
  ["tool", Wrench],
]);

interface ConversationProps {
  messages: Message[];
  /** Messages that these repeat are folded to a line each, and the others are set apart. */
  earlier?: Message[];
  /** Says where the repeated messages come from, such as "the previous call". */
  earlierName?: string;
  /** Where the results of tool calls are found, if not among `messages`. */
  later?: Message[];
}

export function Conversation({ messages, earlier, earlierName, later }: ConversationProps) {
  const stretches = useMemo(() => stretchesOf(toTurns(messages, earlier, later)), [messages, earlier, later]);
  return (
    <div class="conversation">
      <Some items={stretches} atOnce={20} fromEnd>
        {(turns, index) =>
          turns[0]?.isRepeated ? (
            <Repeated key={index} turns={turns} source={earlierName} />
          ) : (
            <Fresh key={index} turns={turns} since={stretches.length > 1 ? earlierName : undefined} />
          )
        }
      </Some>
    </div>
  );
}

function stretchesOf(turns: Turn[]): Turn[][] {
  const stretches: Turn[][] = [];
  for (const turn of turns) {
    const last = stretches.at(-1);
    if (last?.[0]?.isRepeated === turn.isRepeated) last.push(turn);
    else stretches.push([turn]);
  }
  return stretches;
}

function Repeated({ turns, source }: { turns: Turn[]; source?: string }) {
  const count = turns.reduce((sum, turn) => sum + 1 + turn.results.filter(Boolean).length, 0);
  return (
    <div class="repeated">
      <p class="stretch-label">
        {plural(count, "message")} also in {source}
      </p>
      <div class="repeated-list">
        <Some items={turns} atOnce={8} fromEnd>
          {(turn, index) => (
            <Fold key={index} summary={<Gist message={turn.message} />}>
              <Body turn={turn} />
            </Fold>
          )}
        </Some>
      </div>
    </div>
  );
}

function Gist({ message }: { message: Message }) {
  const calls = message.calls.slice(0, 5).map((call) => call.name.slice(0, 80));
  return (
    <>
      <Role role={message.role} />
      {message.content && <span class="fold-glimpse muted truncate">{message.content.slice(0, 200)}</span>}
      {calls.length > 0 && (
        <span class="fold-glimpse badge called">
          <Wrench />
          <span class="truncate">{calls.join(", ")}</span>
        </span>
      )}
    </>
  );
}

function Fresh({ turns, since }: { turns: Turn[]; since?: string }) {
  return (
    <div class={since ? "turns fresh" : "turns"}>
      {since && <p class="stretch-label">New since {since}</p>}
      <Some items={turns} atOnce={30} fromEnd>
        {(turn, index) => (
          <MessageCard
            key={index}
            speaker={turn.message.role}
            name={turn.message.name}
            text={turn.message.content}
          >
            <Body turn={turn} />
          </MessageCard>
        )}
      </Some>
    </div>
  );
}

interface CardProps {
  speaker: string;
  name?: string;
  /** What the copy button copies. */
  text: string;
  children: ComponentChildren;
}

export function MessageCard({ speaker, name, text, children }: CardProps) {
  return (
    <article class="message" data-role={speaker}>
      <header>
        <Role role={speaker} />
        {name && <span class="faint truncate">{name.slice(0, 200)}</span>}
        {text && <CopyButton text={text} label="Copy the message" />}
      </header>
      {children}
    </article>
  );
}

function Role({ role }: { role: string }) {
  const Icon = ICONS.get(role) ?? MessageSquare;
  return (
    <span class="role" data-role={role}>
      <Icon />
      {role.slice(0, 40)}
    </span>
  );
}

function Body({ turn: { message, results } }: { turn: Turn }) {
  return (
    <div class="message-body">
      <Said message={message} />
      <Some items={message.calls} atOnce={20}>
        {(call, index) => <Call key={index} call={call} result={results[index]} />}
      </Some>
    </div>
  );
}

function Said({ message: { role, content, parts, calls } }: { message: Message }) {
  const value = useMemo(() => decoded(content), [content]);
  const shown = (some: unknown[]) => (
    <Some items={some} atOnce={20}>
      {(part, index) => <Part key={index} part={part} />}
    </Some>
  );
  return (
    <>
      {shown(parts.filter(isReasoning))}
      {typeof value !== "string" ? (
        <JsonTree value={value} />
      ) : (
        content && <Text text={content} {...(role === "tool" && { format: "plain", first: 1500 })} />
      )}
      {shown(parts.filter((part) => !isReasoning(part)))}
      {!content && parts.length + calls.length === 0 && <p class="faint">Empty</p>}
    </>
  );
}

function Call({ call, result }: { call: ToolCall; result?: Message }) {
  return (
    <div class="call">
      <div class="call-request">
        <header>
          <Wrench />
          <span class="call-name truncate">{call.name.slice(0, 200)}</span>
          <span class="call-id faint truncate">{call.id?.slice(0, 200)}</span>
        </header>
        <JsonTree value={call.arguments} />
      </div>
      {result && (
        <div class="call-result">
          <header class={result.failed ? "danger" : "faint"}>
            <CornerDownRight />
            {result.failed ? "Failed" : "Result"}
          </header>
          <Said message={result} />
        </div>
      )}
    </div>
  );
}
