import markdownIt, { type Token } from "markdown-it";
import { type ComponentChild, h } from "preact";
import { useMemo } from "preact/hooks";
import { CopyButton } from "../ui/CopyButton";
import "./content.css";

// Prompts are often indented as they were in the program, and that does not make them code.
const parser = markdownIt({ html: false, breaks: true }).disable(["code", "reference"]);
const FOLLOWABLE = /^(?:https?:\/\/|mailto:)/i;
const INLINE_IMAGE = /^data:image\/(?:png|jpe?g|gif|webp|avif|bmp);base64,/i;

/** Any other address would be fetched, and so tell its owner who reads the trace. */
export const isInlineImage = (address: string): boolean => INLINE_IMAGE.test(address);

/** Builds elements from the parser's tokens, so that no text is ever read as HTML. */
export function Markdown({ text }: { text: string }) {
  return useMemo(() => <div class="markdown">{elements(parser.parse(text, {}))}</div>, [text]);
}

function elements(tokens: Token[]): ComponentChild[] {
  const outer: [Token, ComponentChild[]][] = [];
  let children: ComponentChild[] = [];
  for (const token of tokens) {
    if (token.nesting === 1) {
      outer.push([token, children]);
      children = [];
    } else if (token.nesting === 0) {
      children.push(leaf(token));
    } else {
      const [opening, siblings] = outer.pop() ?? [token, []];
      siblings.push(opening.hidden ? children : container(opening, children));
      children = siblings;
    }
  }
  return children;
}

function container(token: Token, children: ComponentChild[]): ComponentChild {
  switch (token.type) {
    case "link_open": {
      const address = String(token.attrGet("href"));
      if (!FOLLOWABLE.test(address)) return ["[", children, `](${address})`];
      return h("a", { href: address, title: address, target: "_blank", rel: "noreferrer" }, children);
    }
    case "heading_open":
      // A message's headings are no part of the page's outline.
      return <p class={`heading ${token.tag}`}>{children}</p>;
    case "ordered_list_open":
      return <ol start={Number(token.attrGet("start") ?? 1)}>{children}</ol>;
    case "th_open":
    case "td_open":
      return h(token.tag, { class: String(token.attrGet("style") ?? "").replace(":", "-") }, children);
    default:
      return h(token.tag, {}, children);
  }
}

function leaf(token: Token): ComponentChild {
  switch (token.type) {
    case "inline":
      return elements(token.children ?? []);
    case "softbreak":
    case "hardbreak":
    case "hr":
      return h(token.tag, {});
    case "code_inline":
      return <code>{token.content}</code>;
    case "fence":
      return (
        <div class="code-block">
          <pre>{token.content}</pre>
          <CopyButton text={token.content} label="Copy the code" />
        </div>
      );
    case "image": {
      const address = String(token.attrGet("src"));
      if (isInlineImage(address)) return <img src={address} alt={token.content} />;
      return `![${token.content}](${address})`;
    }
    default:
      return token.content;
  }
}
