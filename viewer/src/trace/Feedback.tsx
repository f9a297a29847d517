import { ThumbsDown, ThumbsUp } from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Some } from "../content/Fold";
import { JsonTree } from "../content/JsonTree";
import { Text } from "../content/Text";
import type { Actions } from "../data/source";
import type { Feedback } from "../data/types";
import { formatFullTime, formatScore, formatTime } from "../format";

const USUAL_KEY = "quality";

export function FeedbackList({ items }: { items: Feedback[] }) {
  return (
    <div class="turns">
      <Some items={items} atOnce={10}>
        {({ id, key, score, value, comment, correction, time }) => (
          <div key={id} class="box feedback">
            <header>
              <strong class="truncate">{key}</strong>
              {score != null && <span class="badge number">{formatScore(score)}</span>}
              <time class="faint number" dateTime={time} title={formatFullTime(time)}>
                {formatTime(time)}
              </time>
            </header>
            {comment && <Text text={comment} format="plain" first={1000} />}
            {value != null && <JsonTree value={{ value }} />}
            {correction != null && <JsonTree value={{ correction }} />}
          </div>
        )}
      </Some>
    </div>
  );
}

interface FormProps {
  runId: string;
  actions: Actions;
  onClose(isSaved: boolean): void;
}

export function FeedbackForm({ runId, actions, onClose }: FormProps) {
  const [score, setScore] = useState<number>();
  const [key, setKey] = useState(USUAL_KEY);
  const [note, setNote] = useState("");
  const [state, setState] = useState<"saving" | Error>();
  const field = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => field.current?.focus(), []);
  const canSave = state !== "saving" && (score !== undefined || note.trim() !== "");

  function save(event: Event): void {
    event.preventDefault();
    if (!canSave) return;
    setState("saving");
    const feedback = {
      run_id: runId,
      key: key.trim() || USUAL_KEY,
      score,
      comment: note.trim() || undefined,
    };
    actions.addFeedback(feedback).then(() => onClose(true), setState);
  }

  function press(event: KeyboardEvent): void {
    if (event.key === "Escape") onClose(false);
    if (event.key === "Enter" && (event.metaKey || event.ctrlKey)) save(event);
  }

  const rate = (value: number) => ({
    "aria-pressed": score === value,
    onClick: () => setScore(score === value ? undefined : value),
  });
  return (
    <form class="feedback-form" aria-label="Feedback" onSubmit={save} onKeyDown={press}>
      <textarea
        ref={field}
        class="field"
        rows={2}
        aria-label="Note"
        placeholder="What was good or wrong about this run?"
        value={note}
        onInput={(event) => setNote(event.currentTarget.value)}
      />
      <div>
        <button type="button" class="button" title="A score of 1" {...rate(1)}>
          <ThumbsUp />
          Good
        </button>
        <button type="button" class="button" title="A score of 0" {...rate(0)}>
          <ThumbsDown />
          Bad
        </button>
        <label class="faint">
          Key
          <input class="field" value={key} onInput={(event) => setKey(event.currentTarget.value)} />
        </label>
        <button type="button" class="button quiet" onClick={() => onClose(false)}>
          Cancel
        </button>
        <button type="submit" class="button primary" disabled={!canSave}>
          Save
        </button>
      </div>
      {state instanceof Error && (
        <p class="danger" role="alert">
          The feedback was not saved. {state.message}
        </p>
      )}
    </form>
  );
}
