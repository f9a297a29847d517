import { Binary, Braces, FileSearch, FileText, Sparkles, Workflow, Wrench } from "lucide-preact";
import type { RunType } from "../data/types";

const KINDS = {
  chain: [Workflow, "Chain"],
  chat_model: [Sparkles, "Chat model"],
  llm: [Sparkles, "Text model"],
  tool: [Wrench, "Tool"],
  retriever: [FileSearch, "Retriever"],
  prompt: [FileText, "Prompt"],
  parser: [Braces, "Parser"],
  embedding: [Binary, "Embedding"],
} as const;

export const kindName = (type: RunType): string => KINDS[type][1];

export function RunIcon({ type }: { type: RunType }) {
  const [Icon, name] = KINDS[type];
  return (
    <span class="run-icon" data-kind={type} role="img" aria-label={name} title={name}>
      <Icon />
    </span>
  );
}
