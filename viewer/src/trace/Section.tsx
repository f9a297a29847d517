import type { ComponentChildren } from "preact";
import { asText } from "../content/json";
import { CopyButton } from "../ui/CopyButton";

interface SectionProps {
  title: string;
  /** What its copy button copies. */
  value?: unknown;
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export function Section({ title, value, tools, children }: SectionProps) {
  return (
    <section class="run-section" aria-label={title}>
      <header>
        <h3>{title}</h3>
        {tools}
        {value != null && (
          <CopyButton text={() => asText(value)} label={`Copy the ${title.toLowerCase()} as JSON`} />
        )}
      </header>
      {children}
    </section>
  );
}

export const isEmpty = (fields: object | null | undefined): boolean => Object.keys(fields ?? {}).length === 0;
