import { formatScore } from "../format";
import { Fold, Some } from "./Fold";
import { JsonTree } from "./JsonTree";
import { type Fields, fieldsOf, glimpse, isFields, textOf } from "./json";
import { Text } from "./Text";

export interface Retrieved {
  text: string;
  metadata: Fields;
}

const TEXT_KEYS = ["page_content", "content", "text"];
const TITLE_KEYS = ["title", "source", "url", "section", "name", "id"];
const SCORE_KEYS = ["score", "relevance_score", "similarity"];

/** Under `documents`, any list of texts counts. Elsewhere only LangChain's shape does. */
export function toDocuments(name: string, value: unknown): Retrieved[] | undefined {
  if (!Array.isArray(value) || value.length === 0) return undefined;
  const isNamed = name === "documents";
  const documents = [];
  for (const item of value) {
    const fields = isNamed && typeof item === "string" ? { text: item } : fieldsOf(item);
    const key = TEXT_KEYS.slice(0, isNamed ? undefined : 1).find((key) => typeof fields[key] === "string");
    if (!key) return undefined;
    const { [key]: text, metadata, ...others } = fields;
    const described = isFields(metadata) || metadata == null ? metadata : { metadata };
    documents.push({ text: text as string, metadata: { ...others, ...described } });
  }
  return documents;
}

export function Documents({ documents }: { documents: Retrieved[] }) {
  return (
    <div class="turns">
      <Some items={documents} atOnce={20}>
        {(document, index) => <Card key={index} number={index + 1} {...document} />}
      </Some>
    </div>
  );
}

function Card({ number, text, metadata }: Retrieved & { number: number }) {
  const title = TITLE_KEYS.map((key) => textOf(metadata[key])).find(Boolean);
  const score = SCORE_KEYS.map((key) => metadata[key]).find((value) => typeof value === "number");
  const summary = (
    <>
      Metadata
      <span class="fold-glimpse faint truncate mono">{glimpse(metadata)}</span>
    </>
  );
  return (
    <article class="message document">
      <header>
        <span class="badge number">{number}</span>
        <strong class="truncate">{title?.slice(0, 200) ?? "Document"}</strong>
        {score !== undefined && <span class="badge number relevance">score {formatScore(score)}</span>}
      </header>
      <div class="message-body">
        <Text text={text} format="plain" first={1000} />
        {Object.keys(metadata).length > 0 && (
          <Fold class="part" summary={summary}>
            <JsonTree value={metadata} />
          </Fold>
        )}
      </div>
    </article>
  );
}
