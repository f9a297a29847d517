import { useState } from "preact/hooks";
import { useLoad } from "../data/hooks";
import { queries } from "../data/queries";
import { STATUSES } from "../data/types";
import { changed, setParams } from "../router";
import { STATUS_LABELS } from "../ui/Status";
import { type FilterName, LABELS, RUN_TYPE_CHOICES } from "./fields";

const RANGES = [
  ["Started", "since", "until", "e.g. 2h", "e.g. today"],
  ["Duration", "min_duration_ms", "max_duration_ms", "e.g. 500ms", "e.g. 30s"],
  ["Tokens", "min_tokens", "max_tokens", "min", "max"],
  ["Cost ($)", "min_cost", "max_cost", "min", "max"],
  ["Feedback score", "min_score", "max_score", "min", "max"],
] as const;
const SUGGESTING_RUNS = 500;

const ERROR_CHOICES = [
  ["true", "yes"],
  ["false", "no"],
] as const;

/** Every filter at once. It stays open with the server's reason when a value is not understood. */
export function FilterForm({ filters, close }: { filters: URLSearchParams; close(): void }) {
  const [problem, setProblem] = useState<string>();
  const statuses = filters.getAll("status").flatMap((value) => value.toLowerCase().split(/\s*,\s*/));

  const recent = useLoad(
    (signal) => queries.runs({ project: filters.get("project"), limit: SUGGESTING_RUNS }, signal),
    [],
  );
  const runs = recent.data?.items ?? [];
  const suggestions = new Map([
    ["name", runs.map((run) => run.name)],
    ["model", runs.flatMap((run) => run.model ?? [])],
    ["tag", runs.flatMap((run) => run.tags ?? [])],
  ]);

  async function apply(form: HTMLFormElement): Promise<void> {
    const data = new FormData(form);
    const names = ["status", ...data.keys()];
    const changes = Object.fromEntries(
      names.map((name) => [name, data.getAll(name).map((value) => String(value).trim())]),
    );
    try {
      await queries.traces(changed(filters, { ...changes, limit: 1 }));
    } catch (error) {
      return setProblem((error as Error).message);
    }
    setParams(changes);
    close();
  }

  const input = (name: FilterName, placeholder?: string, value = filters.get(name) ?? "") => (
    <input
      key={`${name}=${value}`}
      class="field"
      name={name}
      list={suggestions.has(name) ? `suggested-${name}` : undefined}
      aria-label={LABELS[name]}
      placeholder={placeholder}
      defaultValue={value}
      autocomplete="off"
      spellcheck={false}
    />
  );
  const text = (name: FilterName, placeholder?: string) => (
    <div class="filter-field">
      <span>{LABELS[name]}</span>
      {input(name, placeholder)}
    </div>
  );
  const repeatable = (name: FilterName, placeholder?: string) => (
    <div class="filter-field">
      <span>{LABELS[name]}</span>
      {[...filters.getAll(name), ""].map((value) => input(name, placeholder, value))}
    </div>
  );
  const choice = (name: FilterName, choices: readonly (readonly [string, string])[]) => (
    <label class="filter-field">
      <span>{LABELS[name]}</span>
      <select class="field" name={name}>
        <option value="">any</option>
        {choices.map(([value, label]) => (
          <option key={value} value={value} selected={value === filters.get(name) || undefined}>
            {label}
          </option>
        ))}
      </select>
    </label>
  );

  return (
    <form
      class="filter-form"
      onSubmit={(event) => {
        event.preventDefault();
        void apply(event.currentTarget);
      }}
    >
      <fieldset class="filter-statuses">
        <legend>Status</legend>
        {STATUSES.map((status) => (
          <label key={status}>
            <input type="checkbox" name="status" value={status} defaultChecked={statuses.includes(status)} />
            {STATUS_LABELS[status]}
          </label>
        ))}
      </fieldset>
      <fieldset>
        <legend>The trace</legend>
        {RANGES.map(([label, least, most, leastHint, mostHint]) => (
          <div key={label} class="filter-field">
            <span>{label}</span>
            <div class="filter-range">
              {input(least, leastHint)}–{input(most, mostHint)}
            </div>
          </div>
        ))}
        {text("feedback")}
        {text("user")}
        {text("thread")}
      </fieldset>
      <fieldset>
        <legend>One of its runs</legend>
        {text("name")}
        {choice("run_type", RUN_TYPE_CHOICES)}
        {text("model")}
        {repeatable("tag")}
        {repeatable("metadata", "key=value")}
        {choice("has_error", ERROR_CHOICES)}
      </fieldset>
      {[...suggestions].map(([name, values]) => (
        <datalist key={name} id={`suggested-${name}`}>
          {[...new Set(values)].sort().map((value) => (
            <option key={value} value={value} />
          ))}
        </datalist>
      ))}
      <div class="filter-actions">
        <p class="danger" role="alert">
          {problem}
        </p>
        <button type="button" class="button" onClick={close}>
          Cancel
        </button>
        <button type="submit" class="button primary">
          Apply
        </button>
      </div>
    </form>
  );
}
