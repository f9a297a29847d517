import { decoded, type Fields, fieldsOf, isFields, textOf } from "./json";

export interface ToolCall {
  id?: string;
  name: string;
  arguments: unknown;
}

export interface Message {
  role: string;
  content: string;
  parts: unknown[];
  calls: ToolCall[];
  name?: string;
  /** The id of the tool call that this answers. */
  answers?: string;
  failed: boolean;
}

/** A message, with the results of its tool calls at the same places as the calls. */
export interface Turn {
  message: Message;
  results: (Message | undefined)[];
  isRepeated: boolean;
}

const ROLES = new Map([
  ...["system", "user", "assistant", "tool"].map((role) => [role, role] as const),
  ["human", "user"],
  ["ai", "assistant"],
  ["developer", "system"],
  ["function", "tool"],
]);

/** A chain's values are as the program had them, so a provider's or LangChain's spelling is read too. */
export function toMessage(value: unknown): Message | undefined {
  if (!isFields(value) || !("content" in value || "tool_calls" in value)) return undefined;
  const role = ROLES.get(textOf(value.role ?? value.type) ?? "") ?? textOf(value.role);
  if (role === undefined) return undefined;
  const blocks = [value.content ?? []].flat();
  const texts = blocks.map((block) => textOf(block) ?? textOf(fieldsOf(block).text));
  return {
    role,
    content: texts.join(""),
    parts: [...[value.parts ?? []].flat(), ...blocks.filter((_, index) => texts[index] === undefined)],
    calls: [value.tool_calls ?? []].flat().filter(isFields).map(toCall),
    name: textOf(value.name),
    answers: textOf(value.tool_call_id),
    failed: value.status === "error",
  };
}

function toCall(call: Fields): ToolCall {
  const called = isFields(call.function) ? call.function : call;
  return {
    id: textOf(call.id),
    name: textOf(called.name) ?? "tool",
    arguments: decoded(called.arguments ?? called.args ?? {}),
  };
}

/** Undefined unless the value is a list of nothing but messages. */
export function toMessages(value: unknown): Message[] | undefined {
  if (!Array.isArray(value) || value.length === 0) return undefined;
  const messages = [];
  for (const item of value) {
    const isPair = Array.isArray(item) && item.length === 2 && ROLES.has(item[0]);
    const message = toMessage(isPair ? { role: item[0], content: item[1] } : item);
    if (!message) return undefined;
    messages.push(message);
  }
  return messages;
}

/** The conversation in a run's inputs or outputs, whatever the argument is called. */
export function conversationIn(fields: unknown): Message[] {
  const { messages, ...others } = fieldsOf(fields);
  return [messages, ...Object.values(others)].map(toMessages).find(Boolean) ?? [];
}

/**
 * Puts each tool result with its call, and marks what `earlier` had too. That need not be a prefix,
 * since programs trim their history and rewrite their system prompt. `later` may hold further results.
 */
export function toTurns(messages: Message[], earlier: Message[] = [], later: Message[] = []): Turn[] {
  const unmatched = new Map<string, number>();
  for (const key of earlier.map(identity)) unmatched.set(key, (unmatched.get(key) ?? 0) + 1);
  const turns: Turn[] = [];
  const waiting = new Map<string | undefined, [Turn, number]>();
  for (const message of messages) {
    const key = earlier.length ? identity(message) : "";
    const isRepeated = (unmatched.get(key) ?? 0) > 0;
    if (isRepeated) unmatched.set(key, (unmatched.get(key) ?? 0) - 1);
    const [caller, place = 0] = waiting.get(message.answers) ?? [];
    if (caller) {
      waiting.delete(message.answers);
      caller.results[place] = message;
      caller.isRepeated &&= isRepeated;
      continue;
    }
    const turn = { message, results: [], isRepeated };
    turns.push(turn);
    for (const [index, { id }] of message.calls.entries()) if (id) waiting.set(id, [turn, index]);
  }
  for (const message of later) {
    const [caller, place = 0] = waiting.get(message.answers) ?? [];
    if (caller) caller.results[place] = message;
  }
  return turns;
}

function identity({ role, content, calls, answers, parts }: Message): string {
  return JSON.stringify([role, content, calls, answers, parts]);
}
