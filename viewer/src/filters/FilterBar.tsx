import { CircleAlert, ListFilter, SearchX, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { setParams } from "../router";
import { useKeys } from "../ui/keys";
import { Notice } from "../ui/Notice";
import { FilterForm } from "./FilterForm";
import { type FilterName, LABELS, PERIODS, shownValue } from "./fields";
import { SearchBox } from "./SearchBox";
import "./filters.css";

/** `children` are the view's own controls. */
export function FilterBar({ filters, children }: { filters: URLSearchParams; children?: ComponentChildren }) {
  const [isOpen, setOpen] = useState(false);
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    if (isOpen) dialog.current?.showModal();
  }, [isOpen]);
  useKeys({ f: () => setOpen(true) });

  const since = filters.get("since") ?? "";
  const period = filters.has("until") || (since && !PERIODS.has(since)) ? "custom" : since;
  const wantsErrors = filters.get("has_error") === "true";
  const inBar = ["q", "project", period !== "custom" && "since", wantsErrors && "has_error"];
  const chips = [...filters].filter(([name]) => !inBar.includes(name));

  return (
    <div class="filter-bar">
      <div class="filter-controls">
        <SearchBox search={filters.get("q") ?? ""} />
        <select
          class="field"
          aria-label="Period"
          value={period}
          onChange={({ currentTarget: { value } }) =>
            value === "custom" ? setOpen(true) : setParams({ since: value, until: null })
          }
        >
          <option value="">Any time</option>
          {[...PERIODS].map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
          <option value="custom">Custom…</option>
        </select>
        <button
          type="button"
          class="button"
          aria-pressed={wantsErrors}
          onClick={() => setParams({ has_error: wantsErrors ? null : true })}
        >
          <CircleAlert />
          Errors
        </button>
        <button type="button" class="button" aria-haspopup="dialog" onClick={() => setOpen(true)}>
          <ListFilter />
          Filters
        </button>
        <div class="filter-end">{children}</div>
      </div>
      {chips.length > 0 && (
        <ul class="chips" aria-label="Active filters">
          {chips.map(([name, value]) => (
            <Chip key={`${name}=${value}`} name={name as FilterName} value={value} filters={filters} />
          ))}
          <li>
            <button type="button" class="button quiet" onClick={clearFilters}>
              Clear all
            </button>
          </li>
        </ul>
      )}
      <dialog
        ref={dialog}
        class="overlay filter-dialog"
        aria-label="Filters"
        closedby="any"
        onClose={() => setOpen(false)}
      >
        {isOpen && <FilterForm filters={filters} close={() => dialog.current?.close()} />}
      </dialog>
    </div>
  );
}

function Chip({ name, value, filters }: { name: FilterName; value: string; filters: URLSearchParams }) {
  const remove = () => setParams({ [name]: filters.getAll(name).filter((other) => other !== value) });
  return (
    <li class="chip">
      <span class="muted">{LABELS[name]}</span> <span class="truncate">{shownValue(name, value)}</span>
      <button
        type="button"
        class="button quiet"
        aria-label={`Remove ${LABELS[name]} ${value}`}
        onClick={remove}
      >
        <X />
      </button>
    </li>
  );
}

function clearFilters(): void {
  setParams(
    Object.fromEntries(Object.keys(LABELS).flatMap((name) => (name === "project" ? [] : [[name, null]]))),
  );
}

export function NoMatches({ what }: { what: string }) {
  return (
    <Notice icon={SearchX} title={`No ${what} match`}>
      <p>Try other words, a longer period or fewer filters.</p>
      <button type="button" class="button" onClick={clearFilters}>
        Clear the filters
      </button>
    </Notice>
  );
}
