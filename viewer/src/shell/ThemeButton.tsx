import { Moon, Sun } from "lucide-preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { recall, remember } from "../data/preferences";

const systemTheme = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

/** Switching back to the system's theme follows the system again. */
export function ThemeButton() {
  const [chosen, setChosen] = useState(() => recall("theme"));
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = chosen ?? "system";
    remember("theme", chosen);
  }, [chosen]);
  const other = (chosen ?? systemTheme()) === "dark" ? "light" : "dark";
  const label = `Switch to the ${other} theme`;
  return (
    <button
      type="button"
      class="button quiet square"
      title={label}
      aria-label={label}
      onClick={() => setChosen(other === systemTheme() ? null : other)}
    >
      {other === "dark" ? <Moon /> : <Sun />}
    </button>
  );
}
