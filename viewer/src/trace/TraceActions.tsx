import {
  Braces,
  Check,
  ChevronDown,
  Download,
  FileText,
  GitCompareArrows,
  Share,
  Trash2,
} from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { request } from "../data/http";
import type { Actions } from "../data/source";
import type { Trace } from "../data/types";
import { plural } from "../format";
import { href, Link, navigate } from "../router";
import { copyText } from "../ui/CopyButton";

const CONFIRM_MS = 2500;

async function copyTrace(traceId: string, format: "json" | "markdown"): Promise<void> {
  const text = request(`api/traces/${traceId}/${format}`).then((response) => response.text());
  if (!isSecureContext) return copyText(await text);
  // A browser lets a page write only soon after a click, so the write begins before the text has come.
  await Promise.all([text, navigator.clipboard.write([new ClipboardItem({ "text/plain": text })])]);
}

export function TraceActions({ trace, actions }: { trace: Trace; actions: Actions }) {
  const { trace_id: traceId, project } = trace;
  const dialog = useRef<HTMLDialogElement>(null);
  const menu = useRef<HTMLDivElement>(null);
  const [report, setReport] = useState<{ text: string; isFailure?: boolean }>();
  useEffect(() => {
    if (!report || report.isFailure) return;
    const timer = setTimeout(setReport, CONFIRM_MS, undefined);
    return () => clearTimeout(timer);
  }, [report]);

  function perform(done: string, work: () => Promise<void>): void {
    menu.current?.hidePopover();
    dialog.current?.close();
    setReport(undefined);
    work().then(
      () => setReport({ text: done }),
      (error: Error) => setReport({ text: `Not ${done.toLowerCase()}. ${error.message}`, isFailure: true }),
    );
  }

  async function erase(): Promise<void> {
    await actions.deleteTrace(traceId);
    navigate(href("/", { project }), { replace: true });
  }

  return (
    <div class="trace-actions">
      <span class={report?.isFailure ? "action-report danger" : "action-report muted"} role="status">
        {report && !report.isFailure && <Check />}
        {report?.text}
      </span>
      <Link class="button" href={href("/compare", { a: traceId })} aria-label="Compare">
        <GitCompareArrows />
        <span class="wide-only">Compare</span>
      </Link>
      <button type="button" class="button" aria-label="Export" popovertarget="export-menu">
        <Share />
        <span class="wide-only">Export</span>
        <ChevronDown class="wide-only" />
      </button>
      <div ref={menu} id="export-menu" class="overlay action-menu" popover="auto">
        <button
          type="button"
          class="button quiet"
          onClick={() => perform("Copied", () => copyTrace(traceId, "markdown"))}
        >
          <FileText />
          Copy as Markdown
        </button>
        <button
          type="button"
          class="button quiet"
          onClick={() => perform("Copied", () => copyTrace(traceId, "json"))}
        >
          <Braces />
          Copy as JSON
        </button>
        <button
          type="button"
          class="button quiet"
          onClick={() => perform("Saved", () => actions.saveHtml(traceId))}
        >
          <Download />
          Save as HTML
        </button>
      </div>
      <button
        type="button"
        class="button square"
        aria-label="Delete"
        title="Delete this trace"
        onClick={() => dialog.current?.showModal()}
      >
        <Trash2 />
      </button>
      <dialog ref={dialog} class="overlay confirmation" aria-labelledby="delete-title">
        <h2 id="delete-title">Delete this trace?</h2>
        <p class="muted">
          This erases its {plural(trace.run_count, "run")} and any feedback, and cannot be undone.
        </p>
        <div>
          <button type="button" class="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="button" class="button danger" onClick={() => perform("Deleted", erase)}>
            Delete trace
          </button>
        </div>
      </dialog>
    </div>
  );
}
