import { allow, type Ask, AskKind, type Decision, lasting, type Question, refuse, type Session, Verdict } from "@covey/sdk";
import { useContext, useState } from "preact/hooks";
import { visible } from "./format";
import { useAction, useLoad } from "./hooks";
import { Markdown } from "./markdown";
import { Problem } from "./parts";
import { covey, ViewerContext } from "./server";
import { InlineDiff } from "./transcript";

const headings: Partial<Record<AskKind, string>> = {
  [AskKind.WAY_OUT]: "Outside the sandbox", [AskKind.DOOM_LOOP]: "Going in circles", [AskKind.QUESTION]: "Question", [AskKind.PLAN]: "Plan",
};

export function AskCard({ ask, asker, waiting, mayAnswer }: { ask: Ask; asker?: Session; waiting: number; mayAnswer: boolean }) {
  const { busy, error, run } = useAction();
  const local = useContext(ViewerContext).directory;
  const [reason, setReason] = useState("");
  const [selections, setSelections] = useState<string[][]>(ask.questions.map(() => []));
  const answer = (decision: Decision) => () => run(() => covey.answer(ask, decision, local ? asker?.directory : undefined));
  // The second half of a double click must not answer the next ask unseen.
  const settled = useLoad(() => new Promise((done) => setTimeout(done, 400, true)), []).value;
  const patterns = lasting(ask);
  return (
    <section class={`ask ${ask.kind === AskKind.WAY_OUT ? "bad" : "waiting"}`} aria-label="Ask">
      <header aria-live="polite">
        <b>{headings[ask.kind] ?? "Permission"}</b>
        {asker?.parentId && <span>from {asker.title}</span>}
        {waiting > 1 && <span class="end">1 of {waiting}</span>}
      </header>
      <div class="ask-body">
        {!ask.questions.length && <h2>{visible(ask.title)}</h2>}
        {ask.detail && (ask.kind === AskKind.PLAN ? <Markdown text={ask.detail} /> : <InlineDiff text={visible(ask.detail)} />)}
        {ask.questions.map((question, i) => <Choices question={question} name={`${ask.id}-${i}`} onChange={(values) => setSelections(selections.with(i, values))} />)}
        {patterns.length > 0 && <p class="muted">A lasting approval covers {patterns.map((pattern) => <code>{visible(pattern)}</code>)}</p>}
      </div>
      <Problem error={error} />
      {mayAnswer && (
        <fieldset class="actions" disabled={busy || !settled}>
          {ask.questions.length
            ? <button class="primary" disabled={selections.some((values) => !values.length)} onClick={answer({ ...allow, selections })}>Answer</button>
            : <button class="primary" onClick={answer(allow)}>{ask.kind === AskKind.PLAN ? "Approve" : "Allow once"}</button>}
          {patterns.length > 0 && <>
            <button onClick={answer({ verdict: Verdict.SESSION })}>For this session</button>
            <button onClick={answer({ verdict: Verdict.ALWAYS })}>Always</button>
          </>}
          <input aria-label="Reason for refusing" placeholder="Why not?" value={reason} onInput={(event) => setReason(event.currentTarget.value)} />
          <button class="danger" onClick={answer(refuse(reason))}>Refuse</button>
        </fieldset>
      )}
    </section>
  );
}

function Choices({ question, name, onChange }: { question: Question; name: string; onChange: (values: string[]) => void }) {
  function read(group: HTMLFieldSetElement) {
    const picked = [...group.querySelectorAll<HTMLInputElement>(":checked")].map((input) => input.value);
    const own = group.querySelector<HTMLInputElement>(".own")!.value.trim();
    onChange(!own ? picked : question.multiple ? [...picked, own] : [own]);
  }
  return (
    <fieldset class="choices" onInput={(event) => read(event.currentTarget)}>
      <legend>{question.question}</legend>
      {question.options.map(({ label, description }) => (
        <label>{question.multiple ? <input type="checkbox" value={label} /> : <input type="radio" name={name} value={label} />}<b>{label}</b><span class="muted">{description}</span></label>
      ))}
      <input class="own" aria-label="Your own answer" placeholder="Or your own answer" />
    </fieldset>
  );
}
