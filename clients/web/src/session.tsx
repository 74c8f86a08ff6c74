import { Access, isOpen, Status } from "@covey/sdk";
import { useContext, useEffect, useState } from "preact/hooks";
import { Agents } from "./agents";
import { AskCard } from "./asks";
import { Progress, Targets } from "./batch";
import { Changes } from "./changes";
import { Chat } from "./chat";
import { Composer } from "./composer";
import { baseName, cost, count, millis, plural, standing, sum, tokens } from "./format";
import { useAction, useLoad } from "./hooks";
import { useLive } from "./live";
import { Empty, IconButton, Problem } from "./parts";
import { Replay } from "./replay";
import { covey, sessionLink, share, ViewerContext } from "./server";
import { exportPage, ShareDialog } from "./share";

export function SessionPage({ id, tab }: { id: string; tab: string }) {
  const viewer = useContext(ViewerContext);
  const live = useLive(id);
  const { busy, error, run } = useAction();
  const [sharing, setSharing] = useState(false);
  const [undone, setUndone] = useState<{ text: string; unsaved: string[] }>();
  const session = live.sessions.get(id);
  const hasBatch = useLoad(async () => !!(await covey.api.getBatch({ sessionId: id })).batch, [!!session?.batch]).value;
  useEffect(() => { document.title = session ? `${session.title} · Covey` : "Covey"; }, [session?.title]);
  if (live.error) return <Empty title="This session cannot be shown">{live.error.rawMessage}</Empty>;
  if (!session) return null;

  const job = [...live.sessions.values()];
  const own = session.parentId ? [session] : [session, ...job.filter((other) => other !== session)];
  const usages = own.map((each) => each.usage);
  const asks = job.flatMap((each) => each.asks).sort((a, b) => millis(a.time) - millis(b.time));
  const member = viewer.role >= Access.MEMBER;
  const idleRoot = member && !session.parentId && !isOpen(session);
  const directory = viewer.directory && session.directory;
  const undo = !idleRoot ? undefined : (toSeq: bigint) => run(async () => {
    const { prompt, unsavedPaths } = await covey.api.undo({ sessionId: id, toSeq });
    setUndone({ text: prompt, unsaved: unsavedPaths });
  });
  const [word, tone] = standing(session);
  const tabs = [["", "Chat"], ["changes", "Changes"], ["agents", "Agents"], ...(hasBatch ? [["targets", "Targets"]] : []), ["replay", "Replay"]];

  return <>
    <header class="top">
      <div class="heading">
        <h1>{session.parentId && <a href={sessionLink(session.parentId, "agents")}>{live.sessions.get(session.parentId)?.title} / </a>}{session.title}</h1>
        <p class="muted">{baseName(session.project)} · {plural(session.steps, "step")} · {count(sum(usages, tokens))} tokens · {cost(usages)}{share && " · read-only"}</p>
      </div>
      <span class={`tag ${tone}`} role="status">{word}</span>
      {member && <IconButton icon="link" label="Share" onClick={() => setSharing(true)} />}
      <IconButton icon="download" label="Export as HTML" onClick={() => run(() => exportPage(own))} />
    </header>
    <nav class="tabs" aria-label="Views">
      {tabs.map(([name, label]) => (
        <a key={name} href={sessionLink(id, name)} aria-current={name === tab ? "page" : undefined}>{label}{name === "agents" && job.length > 1 && <span class="tag">{job.length - 1}</span>}</a>
      ))}
    </nav>
    {live.dropped && <p class="banner waiting" role="status">The connection has dropped. Reconnecting…</p>}
    {session.batch && <Progress batch={session.batch} />}
    <div class="view">
      {tab === "changes" ? <Changes session={session} job={live.sessions} onUndo={undo} />
        : tab === "agents" ? <Agents sessions={job} />
        : tab === "targets" ? <Targets session={session} />
        : tab === "replay" ? <Replay session={session} />
        : <Chat live={live} session={session} onUndo={undo} />}
    </div>
    <div class="dock">
      <Problem error={error} />
      {idleRoot && session.undone.at(-1)?.last === session.lastSeq && (
        <p class="banner">
          Files and conversation were taken back{undone?.unsaved.length ? `, except ${undone.unsaved.join(", ")}` : ""}.
          <button class="end" disabled={busy} onClick={() => run(() => covey.api.redo({ sessionId: id }))}>Redo</button>
        </p>
      )}
      {member && session.status === Status.PARKED && (
        <p class="banner waiting">{session.activity}<button class="end" disabled={busy} onClick={() => run(() => covey.api.resume({ sessionId: id, caller: { directory } }))}>Resume</button></p>
      )}
      {asks[0] && <AskCard key={asks[0].id} ask={asks[0]} asker={live.sessions.get(asks[0].sessionId)} waiting={asks.length} mayAnswer={member} />}
      {member && (isOpen(session) || idleRoot) && <div hidden={tab !== ""}><Composer directory={directory} session={session} restored={undone} /></div>}
    </div>
    {sharing && <ShareDialog sessionId={session.rootId} onClose={() => setSharing(false)} />}
  </>;
}
