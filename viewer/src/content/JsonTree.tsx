import { Fold, Some } from "./Fold";
import { glimpse, isFields, needsQuotes } from "./json";
import { Text } from "./Text";

const LINES = 300;
const ITEMS_AT_ONCE = 100;
const SHORT_CHARACTERS = 400;

function entriesOf(value: unknown): [string | number, unknown][] {
  return Array.isArray(value) ? [...value.entries()] : isFields(value) ? Object.entries(value) : [];
}

const sizeOf = (value: unknown): number =>
  Array.isArray(value) ? value.length : isFields(value) ? Object.keys(value).length : 0;

/** Opens as far as a few hundred lines allow, and the rest on request. */
export function JsonTree({ value }: { value: unknown }) {
  return (
    <div class="json">{sizeOf(value) ? <Members value={value} room={LINES} /> : <Leaf value={value} />}</div>
  );
}

function Members({ value, room }: { value: unknown; room: number }) {
  const entries = entriesOf(value);
  const shown = entries.slice(0, ITEMS_AT_ONCE);
  const roomEach = (room - shown.length) / shown.filter(([, item]) => sizeOf(item)).length;
  return (
    <Some items={entries} atOnce={ITEMS_AT_ONCE}>
      {([key, item]) => <Member key={key} name={key} value={item} room={roomEach} />}
    </Some>
  );
}

function Member({ name, value, room }: { name: string | number; value: unknown; room: number }) {
  const label = (
    <span class={typeof name === "number" ? "faint" : "json-key"}>
      {String(name).slice(0, SHORT_CHARACTERS)}:
    </span>
  );
  const size = sizeOf(value);
  if (size === 0) {
    return (
      <div class="json-line">
        {label}
        <Leaf value={value} />
      </div>
    );
  }
  const summary = (
    <>
      {label}
      <span class="fold-glimpse faint truncate">{glimpse(value)}</span>
    </>
  );
  return (
    <Fold summary={summary} startsOpen={size <= Math.min(room, ITEMS_AT_ONCE)}>
      <Members value={value} room={room} />
    </Fold>
  );
}

function Leaf({ value }: { value: unknown }) {
  if (typeof value !== "string") return <div class="json-literal">{JSON.stringify(value)}</div>;
  return (
    <div class="json-string">
      <Text text={needsQuotes(value) ? `"${value}"` : value} format="code" first={SHORT_CHARACTERS} />
    </div>
  );
}
