// Brings work home: into the checkout on a laptop, and as a branch or a command on a cluster.
import { isOpen, type PushResponse, type Session, type Work } from "@covey/sdk";
import { useContext, useState } from "preact/hooks";
import { plural, visible } from "./format";
import { useAction, useLoad } from "./hooks";
import { Dialog, Problem } from "./parts";
import { covey, sessionLink, ViewerContext } from "./server";

/** The unmerged work of a subagent, or of all of a root's. */
export function Unapplied({ session, job }: { session: Session; job: Map<string, Session> }) {
  const { busy, error, run } = useAction();
  const caller = { directory: session.directory };
  const root = job.get(session.rootId) ?? session;
  const listed = useLoad(() => covey.checkout.listUnapplied({ sessionId: session.id, caller }), [busy, isOpen(session), isOpen(root) || root.lastSeq]);
  const row = ({ sessionId, changes, conflicts, refused }: Work) => (
    <div key={sessionId} class={`banner ${conflicts.length ? "waiting" : changes.length ? "busy" : "good"}`}>
      <p class="verbatim">
        {sessionId === session.id ? "This work" : <a href={sessionLink(sessionId, "changes")}>{job.get(sessionId)?.title ?? sessionId}</a>}
        {conflicts.length ? ` conflicts with the checkout. Undo the turn or set your own edits aside, then apply.\n${conflicts.slice(0, 5).map(visible).join("\n")}`
          : changes.length ? ` is not in the checkout: ${plural(changes.length, "file")}.` : " is in the checkout."}
        {conflicts.length > 5 && `\nand ${conflicts.length - 5} more`}
        {refused.length > 0 && `\nLeft out, since git runs or reads it: ${refused.join(", ")}`}
      </p>
      {conflicts.length + changes.length > 0 && (
        <button class={conflicts.length ? "end" : "end primary"} disabled={busy} onClick={() => run(() => covey.checkout.apply({ sessionId, caller }))}>{conflicts.length ? "Try again" : "Apply"}</button>
      )}
    </div>
  );
  return (
    <div class="unapplied" role="status">
      <Problem error={error ?? listed.error} />
      {listed.value?.work.map(row)}
      {listed.value?.more && <p class="muted">There may be more: open a subagent to see its own.</p>}
    </div>
  );
}

export function ApplyDialog({ session, onDownload, onClose }: { session: Session; onDownload: () => void; onClose: () => void }) {
  const { name } = useContext(ViewerContext);
  const { busy, error, run } = useAction();
  const [pushed, setPushed] = useState<PushResponse & { branch: string }>();
  const email = /^user:(.+@.+)/.exec(name)?.[1];
  const push = (form: FormData) => run(async () => {
    const [branch, url] = [String(form.get("branch")).trim(), String(form.get("url")).trim()];
    setPushed(undefined);
    setPushed({ ...(await covey.workspaces.push({ sessionId: session.id, branch, url, name: email, email })), branch });
  });
  return (
    <Dialog title="Apply the session's changes" onClose={onClose}>
      {!session.parentId && (
        <form class="way" onSubmit={(event) => { event.preventDefault(); push(new FormData(event.currentTarget)); }}>
          <p><b>As a new branch</b>, with one commit on the one that the job began from.</p>
          <input name="url" type="url" class="mono" aria-label="Repository" placeholder="URL, if not the job's own" />
          <div class="actions">
            <input name="branch" class="mono" aria-label="Branch" defaultValue={`covey/${session.id.slice(-8)}`} required autofocus />
            <button class="primary" disabled={busy}>Push</button>
          </div>
          <Problem error={error} />
          {pushed && <p class="banner good" role="status">Pushed {pushed.commit.slice(0, 10)} as {pushed.branch} to {pushed.url}</p>}
        </form>
      )}
      <div class="way">
        <p><b>In your checkout</b>, merged with your own edits. Run this there:</p>
        <code class="command">covey apply --server {location.origin} -s {session.id}</code>
      </div>
      <div class="actions"><button onClick={onDownload}>Download patch</button><button class="end" onClick={onClose}>Close</button></div>
    </Dialog>
  );
}
