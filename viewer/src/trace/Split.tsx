import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { recall, remember } from "../data/preferences";

const [LEAST, USUAL, MOST, STEP] = [20, 50, 80, 5];

/** Two panes side by side, or one above the other in a narrow window. */
export function Split({ children: [left, right] }: { children: [ComponentChildren, ComponentChildren] }) {
  const [percent, setPercent] = useState(() => Number(recall("split")) || USUAL);
  function resize(wanted: number): void {
    const allowed = Math.max(LEAST, Math.min(MOST, wanted));
    setPercent(allowed);
    remember("split", String(allowed));
  }
  return (
    <div class="split" style={{ "--left": `${percent}%` }}>
      {left}
      <hr
        aria-label="Width of the tree"
        aria-orientation="vertical"
        aria-valuemin={LEAST}
        aria-valuemax={MOST}
        aria-valuenow={Math.round(percent)}
        tabIndex={0}
        onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
        onPointerMove={({ currentTarget: handle, pointerId, clientX }) => {
          const box = handle.hasPointerCapture(pointerId) && handle.parentElement?.getBoundingClientRect();
          if (box) resize(((clientX - box.left) / box.width) * 100);
        }}
        onKeyDown={({ key }) => {
          if (key === "ArrowLeft" || key === "ArrowRight")
            resize(percent + (key === "ArrowLeft" ? -STEP : STEP));
        }}
        onDblClick={() => resize(USUAL)}
      />
      {right}
    </div>
  );
}
