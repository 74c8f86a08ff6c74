// Completes the /command or the @mention that ends at the caret. The server finds and ranks them.
import { useState } from "preact/hooks";
import { visible } from "./format";
import { useLoad } from "./hooks";
import { covey } from "./server";

export interface Choice {
  text: string;
  description: string;
}

function wordBefore(text: string, caret: number): string {
  const word = /[^\s(]*$/.exec(text.slice(Math.max(0, caret - 500), caret))![0];
  return (word[0] === "/" && word === text) || (word[0] === "@" && !word.includes("#")) ? word : "";
}

/** `own` are the page's commands. With no directory there is nothing else to offer. */
export function useSuggestions(text: string, caret: number, directory: string, own: Choice[], replace: (word: string, by: string) => void) {
  const word = wordBefore(text, caret);
  const [moved, setMoved] = useState({ word, to: 0, closed: false });
  if (moved.word !== word) setMoved({ word, to: 0, closed: false });
  const loaded = useLoad(async () => ({ word, found: word && directory ? (await covey.checkout.suggest({ caller: { directory }, word })).suggestions : [] }), [word, directory]);
  const found = !loaded.error && loaded.value?.word[0] === word[0] ? loaded.value?.found ?? [] : [];
  const choices: Choice[] = !word || moved.closed ? [] : [...own.filter((choice) => choice.text.startsWith(word)), ...found];
  const cursor = Math.min(moved.to, choices.length - 1);
  const pick = ({ text: chosen }: Choice) => replace(word, chosen.endsWith("/") ? chosen : `${chosen} `);

  /** Whether the list took a key. */
  function takes(key: string): boolean {
    const chosen = choices[cursor];
    if (!chosen || (key === "Enter" && choices.some((choice) => choice.text === word) && !moved.to)) return false;
    if (key === "ArrowDown" || key === "ArrowUp") setMoved({ word, to: (cursor + (key === "ArrowUp" ? choices.length - 1 : 1)) % choices.length, closed: false });
    else if (key === "Escape") setMoved({ word, to: 0, closed: true });
    else if (key !== "Tab" && key !== "Enter") return false;
    else if (loaded.value?.word === word || own.includes(chosen)) pick(chosen); // Otherwise the list is that of fewer letters.
    return true;
  }

  const list = choices.length > 0 && (
    <div class="suggestions" id="suggestions" role="listbox" aria-label="Suggestions" tabIndex={-1} onMouseDown={(event) => event.preventDefault()}>
      {choices.map((choice, i) => (
        <div role="option" id={`suggestion${i}`} aria-selected={i === cursor} onClick={() => pick(choice)} ref={(row) => { if (i === cursor) row?.scrollIntoView({ block: "nearest" }); }}>
          <span class="subject mono">{visible(choice.text)}</span><span class="subject muted">{choice.description}</span>
        </div>
      ))}
    </div>
  );
  return { list, takes, error: word ? loaded.error : undefined, active: list ? `suggestion${cursor}` : undefined };
}
