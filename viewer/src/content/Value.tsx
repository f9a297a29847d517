import type { ComponentChild } from "preact";
import { useMemo } from "preact/hooks";
import { Conversation } from "./Conversation";
import { Documents, toDocuments } from "./Documents";
import { Fold, Some } from "./Fold";
import { JsonTree } from "./JsonTree";
import { decoded, type Fields, fieldsOf, isFields, needsQuotes, textOf } from "./json";
import { isInlineImage } from "./Markdown";
import { type Message, toMessage, toMessages } from "./messages";
import { InlineImage } from "./Part";
import { Text } from "./Text";

// These say no more than the heading above them does.
const UNLABELLED = new Set(["input", "output", "messages", "documents"]);
const MESSAGE_KEYS = new Set(
  "role type content parts tool_calls name tool_call_id status id usage finish_reason".split(" "),
);
const MOST_FIELDS = 30;

interface Around {
  earlier?: Message[];
  earlierName?: string;
  later?: Message[];
}

/** A run's inputs or outputs. Conversations, documents and prose are shown as such, and the rest as data. */
export function Value({ fields, ...around }: { fields: Fields } & Around) {
  const { earlier, earlierName, later } = around;
  return useMemo(
    () => <div class="value">{blocksOf(fields, around)}</div>,
    [fields, earlier, earlierName, later],
  );
}

function blocksOf(fields: Fields, around: Around): ComponentChild[] {
  const message = toMessage(fields);
  const entries = Object.entries(fields).filter(([name]) => !(message && MESSAGE_KEYS.has(name)));
  const blocks: ComponentChild[] = message
    ? [<Conversation messages={[message]} later={around.later} />]
    : [];
  const data = [];
  for (const [name, value] of entries) {
    const isAlone = entries.length === 1 && !message;
    const block = entries.length <= MOST_FIELDS && blockFor(name, value, around, isAlone);
    if (!block) data.push([name, value]);
    else if ((UNLABELLED.has(name) && (isAlone || Array.isArray(value))) || name === "tools")
      blocks.push(block);
    else blocks.push(<Labelled name={name}>{block}</Labelled>);
  }
  if (data.length > 0) blocks.push(<Data value={Object.fromEntries(data)} />);
  return blocks;
}

function blockFor(name: string, value: unknown, around: Around, isAlone: boolean): ComponentChild {
  const documents = toDocuments(name, value);
  if (documents) return <Documents documents={documents} />;
  const messages = toMessages(value) ?? toMessages([value].filter(isFields));
  if (messages) return <Conversation messages={messages} {...around} />;
  if (name === "tools") return Array.isArray(value) && value.every(isFields) && <Tools tools={value} />;
  const read = decoded(value);
  if (typeof read !== "string")
    return (read !== value || (isAlone && UNLABELLED.has(name))) && <Data value={read} />;
  if (isInlineImage(read)) return <InlineImage address={read} />;
  const isProse = read.length > 100 || read.includes("\n") || (isAlone && !needsQuotes(read));
  return (
    isProse && (
      <div class="box">
        <Text text={read} />
      </div>
    )
  );
}

function Labelled({ name, children }: { name: string; children: ComponentChild }) {
  return (
    <div>
      <p class="field-name truncate">{name.slice(0, 200)}</p>
      {children}
    </div>
  );
}

export function Data({ value }: { value: unknown }) {
  return (
    <div class="box">
      <JsonTree value={value} />
    </div>
  );
}

function Tools({ tools }: { tools: Fields[] }) {
  const named = tools.map((tool) => {
    const { name, description, ...rest } = fieldsOf(tool.function ?? tool);
    return { name: textOf(name ?? tool.type) ?? "tool", description: textOf(description), rest };
  });
  const summary = (
    <>
      Tools <span class="badge number">{tools.length}</span>
      <span class="fold-glimpse faint truncate">
        {named
          .map((tool) => tool.name)
          .join(", ")
          .slice(0, 300)}
      </span>
    </>
  );
  return (
    <Fold class="part" summary={summary}>
      <Some items={named} atOnce={30}>
        {({ name, description, rest }, index) => (
          <div key={index} class="tool-definition">
            <span class="call-name">{name.slice(0, 200)}</span>
            {description && <Text text={description} format="plain" first={600} />}
            <JsonTree value={rest} />
          </div>
        )}
      </Some>
    </Fold>
  );
}
