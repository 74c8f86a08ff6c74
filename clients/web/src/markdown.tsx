// Markdown becomes elements directly, never HTML. So markup in it stays text, and it fetches nothing.
import { Lexer, type MarkedToken, type Token } from "marked";
import { type ComponentChildren, h } from "preact";
import { useMemo } from "preact/hooks";

/** Longer text is shown as it is, since some inputs take a parser quadratic time. */
const maxLength = 50_000;

const entities: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", nbsp: "\u00a0" };

const link = (href: string, content: ComponentChildren) =>
  /^https?:\/\//i.test(href) ? <a href={href} title={href} target="_blank" rel="noreferrer">{content}</a> : content;

const all = (tokens: Token[]): ComponentChildren => (tokens as MarkedToken[]).map(element);

function element(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "space": case "def": return null;
    case "heading": return h(`h${Math.min(token.depth + 2, 6)}`, null, all(token.tokens));
    case "paragraph": return <p>{all(token.tokens)}</p>;
    case "blockquote": case "strong": case "em": case "del": return h(token.type, null, all(token.tokens));
    case "br": case "hr": return h(token.type, null);
    case "code": return <pre tabIndex={0}>{token.text}</pre>;
    case "codespan": return <code>{token.text}</code>;
    case "list": return token.ordered ? <ol start={token.start || 1}>{all(token.items)}</ol> : <ul>{all(token.items)}</ul>;
    case "list_item": return <li>{all(token.tokens)}</li>;
    case "checkbox": return token.checked ? "☑ " : "☐ ";
    case "link": return link(token.href, all(token.tokens));
    case "image": return link(token.href, `[image: ${token.text || token.href}]`);
    case "escape": return token.text;
    case "text": return token.tokens ? all(token.tokens) : token.text.replace(/&(\w+|#39);/g, (whole, name) => (Object.hasOwn(entities, name) ? entities[name]! : whole));
    case "table": return (
      <table>
        <thead><tr>{token.header.map((cell) => <th>{all(cell.tokens)}</th>)}</tr></thead>
        <tbody>{token.rows.map((row) => <tr>{row.map((cell) => <td>{all(cell.tokens)}</td>)}</tr>)}</tbody>
      </table>
    );
    default: return token.raw;
  }
}

function parse(text: string): ComponentChildren {
  try {
    if (text.length <= maxLength) return all(new Lexer({ gfm: true }).lex(text));
  } catch {
    // It is nested too deeply.
  }
  return <p class="verbatim">{text}</p>;
}

export const Markdown = ({ text }: { text: string }) => useMemo(() => <div class="markdown">{parse(text)}</div>, [text]);
