export type Fields = Record<string, unknown>;

declare global {
  interface JSON {
    rawJSON(text: string): unknown;
    isRawJSON(value: unknown): value is { rawJSON: string };
  }
}

const MOST_DECODED_CHARACTERS = 1_000_000;
const LONG_INTEGER = /[[:,]\s*-?(?:9\d{15}|\d{17})/;

/** As `JSON.parse`, but an integer that a double would round, such as a 64-bit id, keeps its digits. */
export function parseExactly<T = unknown>(text: string): T {
  if (!LONG_INTEGER.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_key, value, context?: { source?: string }) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context?.source
      ? JSON.rawJSON(context.source)
      : value,
  );
}

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

export function fieldsOf(value: unknown): Fields {
  return isFields(value) ? value : {};
}

export function textOf(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}

/** Only quotes tell such a text from a number, another literal, or nothing at all. */
export function needsQuotes(text: string): boolean {
  return /^(|true|false|null|-?\d+(\.\d+)?)$/.test(text);
}

/** Tools often return JSON as text. Any other value, or a huge one, is returned as it is. */
export function decoded(value: unknown): unknown {
  if (typeof value !== "string" || value.length > MOST_DECODED_CHARACTERS || !/^\s*[[{]/.test(value))
    return value;
  try {
    return parseExactly(value);
  } catch {
    return value;
  }
}

export function asText(value: unknown): string {
  return textOf(value) ?? JSON.stringify(value ?? null, null, 2);
}

/** The start of a value on one line, at a cost that does not depend on its size. */
export function glimpse(value: unknown, most = 120): string {
  if (typeof value === "string") return JSON.stringify(value.slice(0, most));
  const isList = Array.isArray(value);
  if (!isList && !isFields(value)) return JSON.stringify(value ?? null);
  let text = "";
  for (const key of isList ? value.keys() : Object.keys(value)) {
    if (text) text += ", ";
    if (text.length >= most) {
      text += "…";
      break;
    }
    if (!isList) text += `${String(key).slice(0, most)}: `;
    text += glimpse((value as Fields)[key], Math.max(0, most - text.length - 2));
  }
  return isList ? `[${text}]` : `{${text}}`;
}
