// Lets a session out of the console: by a link, or as a file.
import type { Session } from "@covey/sdk";
import { render } from "preact";
import { useContext, useState } from "preact/hooks";
import { dateTime } from "./format";
import { useAction, useLoad } from "./hooks";
import { eventsBetween } from "./live";
import { Copyable, Dialog, download, Problem } from "./parts";
import { covey, shareAddress, ViewerContext } from "./server";
import { Transcript } from "./transcript";

export function ShareDialog({ sessionId, onClose }: { sessionId: string; onClose: () => void }) {
  const [link, setLink] = useState("");
  const { busy, error, run } = useAction();
  const state = useLoad(() => covey.console.getShare({ sessionId }), [busy]);
  const shared = state.value?.shared;
  const create = () => run(async () => setLink(`${location.origin}/${shareAddress((await covey.console.createShare({ sessionId })).secret, sessionId)}`));
  const revoke = () => run(async () => { await covey.console.revokeShare({ sessionId }); setLink(""); });
  return (
    <Dialog title="Share this job" onClose={onClose}>
      <p class="muted">
        Anyone with the link can read the whole job: its subagents, tool output and changes. They can change nothing.
        {useContext(ViewerContext).directory && " The link works on this machine only; to send the job elsewhere, export it."}
      </p>
      {link ? <Copyable label="Link" value={link} /> : state.value && <p>{shared ? "A link is active. A new one replaces it." : "There is no link."}</p>}
      <Problem error={error ?? state.error} />
      <fieldset class="actions" disabled={busy}>
        {link ? <button class="primary" onClick={() => run(() => navigator.clipboard.writeText(link))}>Copy</button> : <button class="primary" onClick={create}>Create link</button>}
        {shared && <button class="danger" onClick={revoke}>Revoke</button>}
        <button class="end" onClick={onClose}>Close</button>
      </fieldset>
    </Dialog>
  );
}

/** Saves sessions as one page that has no scripts and loads nothing. */
export async function exportPage(sessions: Session[]) {
  const html = (content: preact.VNode) => {
    const holder = document.createElement("div");
    render(content, holder);
    const markup = holder.innerHTML;
    render(null, holder);
    return markup;
  };
  const parts = [
    `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">`,
    `<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">`,
    html(<title>{sessions[0]!.title}</title>), `<style>${await (await fetch("app.css")).text()}</style><body class="exported">`,
  ];
  for (const session of sessions) {
    const events = await eventsBetween(session.id, 0n, session.lastSeq);
    parts.push(html(
      <section class="thread" id={session.id}>
        <h1>{session.title}</h1>
        <p class="muted">{session.parentId && "Subagent · "}{session.agent} · {session.model} · {dateTime(session.created)}</p>
        <Transcript session={session} events={events} whole />
      </section>,
    ));
  }
  download(`${sessions[0]!.id}.html`, parts);
}
