import { isOpen, isUndone, type Session, Status } from "@covey/sdk";
import { useAction } from "./hooks";
import type { Live } from "./live";
import { Markdown } from "./markdown";
import { Empty, Problem } from "./parts";
import { Reasoning, Transcript } from "./transcript";

const marks: Record<string, string> = { completed: "✓", in_progress: "▸", cancelled: "×" };

/** The scroller is laid out from its end, so it follows new output and keeps its place when older events arrive. */
export function Chat({ live, session, onUndo }: { live: Live; session: Session; onUndo?: (seq: bigint) => void }) {
  const { busy, error, run } = useAction();
  const { draft, events } = live;
  const earlier = (events[0]?.seq ?? 1n) > 1n;
  const loadEarlier = () => earlier && !busy && run(() => live.loadEarlier());
  function scrolled({ scrollTop, scrollHeight, clientHeight }: HTMLElement) {
    live.atEnd = scrollTop > -50;
    if (scrollHeight + scrollTop - clientHeight < 300) loadEarlier();
  }
  return (
    <div class="scroller" tabIndex={0} role="region" aria-label="Conversation" onScroll={(event) => scrolled(event.currentTarget)}>
      <div class="thread">
        {earlier && <button class="plain small" onClick={loadEarlier}>Show earlier</button>}
        <Problem error={error} />
        <Transcript session={session} events={events} output={draft.output} onUndo={onUndo} />
        {session.undone.at(-1)?.last === session.lastSeq && !earlier && !events.some(({ kind, seq }) => kind.case === "prompted" && !isUndone(session, seq)) && <Empty title="Everything has been undone" />}
        {draft.reasoning && <Reasoning text={draft.reasoning} open />}
        {draft.text && <Markdown text={draft.text} />}
        {session.todos.length > 0 && <ul class="todos" aria-label="To do">{session.todos.map((todo) => <li class={todo.status}><span role="img" aria-label={todo.status}>{marks[todo.status] ?? "○"}</span>{todo.content}</li>)}</ul>}
        {isOpen(session) && session.status !== Status.PARKED && !session.asks.length && <p class="activity busy"><span class="dot" />{session.activity || "Thinking…"}</p>}
      </div>
    </div>
  );
}
