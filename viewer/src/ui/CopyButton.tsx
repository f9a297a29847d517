import { Check, Copy } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";

const CONFIRM_MS = 1500;

export async function copyText(text: string): Promise<void> {
  if (isSecureContext) return navigator.clipboard.writeText(text);
  // A team's server on plain HTTP has no Clipboard API.
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  document.execCommand("copy");
}

export function CopyButton({ text, label = "Copy" }: { text: string | (() => string); label?: string }) {
  const [isCopied, setCopied] = useState(false);
  useEffect(() => {
    if (!isCopied) return;
    const timer = setTimeout(setCopied, CONFIRM_MS, false);
    return () => clearTimeout(timer);
  }, [isCopied]);
  const copy = () => copyText(typeof text === "string" ? text : text()).then(() => setCopied(true));
  return (
    <button
      type="button"
      class="button quiet square"
      title={label}
      aria-label={isCopied ? "Copied" : label}
      onClick={copy}
    >
      {isCopied ? <Check /> : <Copy />}
    </button>
  );
}
