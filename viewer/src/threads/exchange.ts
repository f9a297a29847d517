import { type Fields, textOf } from "../content/json";
import { conversationIn, type Message, toMessage } from "../content/messages";

const USUAL_NAMES = {
  user: ["question", "message", "input", "query", "prompt", "text"],
  assistant: ["answer", "reply", "response", "output", "text"],
};

/** What one side said in a turn, from its root's inputs or outputs, which may hold the whole history. */
export function saidBy(role: "user" | "assistant", fields: Fields): Message | undefined {
  const values = Object.values(fields);
  const messages = [fields, ...values].flatMap((value) => toMessage(value) ?? []);
  const message = [...conversationIn(fields), ...messages].findLast((each) => each.role === role);
  const candidates = values.length === 1 ? values : USUAL_NAMES[role].map((name) => fields[name]);
  const content = candidates.map(textOf).find(Boolean);
  return message ?? (content ? toMessage({ role, content }) : undefined);
}
