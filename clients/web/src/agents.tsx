// The job's tree of agents, each with a bar over the time of its latest turn.
import { isOpen, type Session, Status } from "@covey/sdk";
import { count, duration, millis, standing, tokens } from "./format";
import { useLoad } from "./hooks";
import { Dot, Empty, Rows } from "./parts";
import { sessionLink } from "./server";

function tree(sessions: Session[]): Session[] {
  const children = new Map<string, Session[]>();
  for (const session of sessions.toSorted((a, b) => millis(a.created) - millis(b.created))) {
    children.get(session.parentId)?.push(session) ?? children.set(session.parentId, [session]);
  }
  const under = (id: string): Session[] => (children.get(id) ?? []).flatMap((child) => [child, ...under(child.id)]);
  return under("");
}

export function Agents({ sessions }: { sessions: Session[] }) {
  const now = useLoad(async () => Date.now(), [], sessions.some(isOpen) ? 500 : undefined).value ?? Date.now();
  if (sessions.length < 2) return <Empty title="No subagents">When the agent hands out tasks, each appears here as a bar over time.</Empty>;
  const began = (session: Session) => millis(session.turnStarted ?? session.created);
  const ended = (session: Session) => Math.max(began(session), isOpen(session) ? now : millis(session.updated));
  // The axis covers the subagents, since the root may have run for days.
  const subagents = sessions.filter((session) => session.parentId);
  const start = subagents.reduce((least, session) => Math.min(least, began(session)), Infinity);
  const span = subagents.reduce((most, session) => Math.max(most, ended(session)), 0) - start || 1;
  const percent = (time: number) => 100 * Math.min(1, Math.max(0, (time - start) / span));
  const tally = new Map<string, [number, string]>();
  for (const [word, tone] of subagents.map(standing)) tally.set(word, [(tally.get(word)?.[0] ?? 0) + 1, tone]);
  return <>
    <div class="toolbar">{[...tally].sort().map(([word, [n, tone]]) => <span class={`tag ${tone}`}>{n} {word.toLowerCase()}</span>)}</div>
    <div class="agent axis" aria-hidden="true">
      <span>Agent</span><span class="ticks">{[0, 0.5, 1].map((part) => <span>{duration(part * span)}</span>)}</span><span class="number">Time</span><span class="number wide">Tokens</span>
    </div>
    <Rows items={tree(sessions)} height={36} label="Agents" row={(session) => (
      <a class="agent" href={sessionLink(session.id)} title={session.activity}>
        <span class="name" style={{ paddingLeft: `${session.depth * 16}px` }}><Dot session={session} /><span class="subject">{session.title}</span><span class="muted wide">{session.agent}</span></span>
        <span class="track">
          {session.status !== Status.QUEUED && <span class={standing(session)[1]} style={{ left: `${percent(began(session))}%`, width: `${percent(ended(session)) - percent(began(session))}%` }} />}
        </span>
        <span class="number">{duration(ended(session) - began(session))}</span>
        <span class="number wide">{count(tokens(session.usage))}</span>
      </a>
    )} />
  </>;
}
