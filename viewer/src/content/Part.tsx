import { Brain, ImageOff, Paperclip } from "lucide-preact";
import { Fold } from "./Fold";
import { JsonTree } from "./JsonTree";
import { type Fields, fieldsOf, textOf } from "./json";
import { isInlineImage } from "./Markdown";
import { Text } from "./Text";

export const isReasoning = (part: unknown): boolean =>
  ["reasoning", "thinking"].includes(textOf(fieldsOf(part).type) ?? "");

/** What a message holds beside its text: reasoning, an image, or a block of a provider's own. */
export function Part({ part }: { part: unknown }) {
  const fields = fieldsOf(part);
  const thought = isReasoning(part) && textOf(fields.content ?? fields.thinking ?? fields.reasoning);
  if (thought) {
    const summary = (
      <>
        <Brain />
        Reasoning
        <span class="fold-glimpse faint truncate">{thought.slice(0, 200)}</span>
      </>
    );
    return (
      <Fold class="part reasoning" summary={summary} startsOpen={thought.length < 600}>
        <Text text={thought} />
      </Fold>
    );
  }
  const address = imageAddress(fields);
  if (address && isInlineImage(address)) return <InlineImage address={address} />;
  const summary = (
    <>
      {address ? <ImageOff /> : <Paperclip />}
      {address ? "Image, not loaded" : (textOf(fields.type)?.slice(0, 80) ?? "Attachment")}
      <span class="fold-glimpse faint truncate">{address?.slice(0, 200)}</span>
    </>
  );
  return (
    <Fold class="part" summary={summary}>
      <JsonTree value={part} />
    </Fold>
  );
}

export function InlineImage({ address }: { address: string }) {
  return <img class="inline-image" src={address} alt="Sent inline" decoding="async" />;
}

/** OpenAI's, Anthropic's, Gemini's and LangChain's blocks each name an image in their own way. */
function imageAddress(part: Fields): string | undefined {
  const source = fieldsOf(part.source ?? part.inline_data ?? part.image_url);
  const holder = { ...part, ...source };
  const mediaType = textOf(holder.media_type ?? holder.mime_type);
  if (!textOf(part.type)?.includes("image") && !mediaType?.startsWith("image/")) return undefined;
  const data = textOf(holder.data ?? holder.base64 ?? holder.result ?? holder.content);
  return data
    ? `data:${mediaType ?? "image/png"};base64,${data}`
    : textOf(holder.url ?? holder.uri ?? part.image_url);
}
