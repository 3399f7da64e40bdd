// A model's Markdown as elements. Nothing becomes HTML: tags stay text, and images become links.
import { signal } from "@preact/signals";
import type { Lexer, MarkedToken, Token } from "marked";
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { OutsideLink } from "./OutsideLink";

const lexer = signal<typeof Lexer | null>(null);

/** The parser would add half again to the first load, so it comes with the first place to type. */
export function loadMarkdown(): void {
  import("marked").then((marked) => (lexer.value = marked.Lexer));
}

export function Markdown({ text }: { text: string }) {
  const shown = useMemo(
    () => lexer.value && all(lexer.value.lex(text, { gfm: true, breaks: true })),
    [text, lexer.value],
  );
  return shown ? <div class="markdown">{shown}</div> : <p class="typed">{text}</p>;
}

function all(tokens: Token[]): ComponentChildren {
  return tokens.map((token) => one(token as MarkedToken));
}

function one(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "heading":
      return <p class="strong">{all(token.tokens)}</p>;
    case "blockquote":
      return <blockquote>{all(token.tokens)}</blockquote>;
    case "list": {
      const items = token.items.map((item) => <li>{all(item.tokens)}</li>);
      return token.ordered ? <ol start={+token.start}>{items}</ol> : <ul>{items}</ul>;
    }
    case "table":
      return (
        <table>
          <thead>
            <tr>
              {token.header.map((cell) => (
                <th>{all(cell.tokens)}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {token.rows.map((row) => (
              <tr>
                {row.map((cell) => (
                  <td>{all(cell.tokens)}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      );
    case "code":
      return <pre>{token.text}</pre>;
    case "codespan":
      return <code>{token.text}</code>;
    case "strong":
      return <strong>{all(token.tokens)}</strong>;
    case "em":
      return <em>{all(token.tokens)}</em>;
    case "del":
      return <del>{all(token.tokens)}</del>;
    case "link":
    case "image":
      return link(token.text, token.href);
    case "text":
      return token.tokens ? all(token.tokens) : token.text;
    case "escape":
      return token.text;
    case "br":
      return <br />;
    case "hr":
      return <hr />;
    case "space":
    case "def":
      return null;
    default:
      return token.raw;
  }
}

/** Only the address can be clicked. All of it shows, since it could carry what the model has read. */
function link(label: string, href: string): ComponentChildren {
  const isBare = /^https?:/.test(href) && href.endsWith(label);
  return (
    <>
      {!isBare && `${label} `}
      <OutsideLink href={href} whole />
    </>
  );
}
