import { isOpen, type Session } from "@covey/sdk";
import { useEffect, useRef, useState } from "preact/hooks";
import { useAction, useLoad } from "./hooks";
import { Icon, IconButton, Problem } from "./parts";
import { covey, sessionLink } from "./server";
import { imageTypes } from "./transcript";

const maxAttached = 20 << 20;

async function attachment(file: File) {
  const data = new Uint8Array(await file.arrayBuffer());
  if ([...imageTypes, "application/pdf"].includes(file.type)) return { name: file.name, mediaType: file.type, data };
  const text = new TextDecoder(data[0] === 0xff ? "utf-16le" : data[0] === 0xfe ? "utf-16be" : "utf-8").decode(data);
  if (text.includes("\0")) throw new Error(`cannot attach ${file.name}: it is not text, a PDF, or a PNG, JPEG, GIF or WebP image`);
  return { name: file.name, mediaType: "text/plain", data: new TextEncoder().encode(text) };
}

/** With no directory, as on a cluster, it can only steer. `restored` is a prompt that undo took back. */
export function Composer({ directory, session, restored }: { directory: string; session?: Session; restored?: { text: string } }) {
  const [text, setText] = useState("");
  const [files, setFiles] = useState<File[]>([]);
  const [agent, setAgent] = useState("");
  const [model, setModel] = useState("");
  const { busy, error, run } = useAction();
  const picker = useRef<HTMLInputElement>(null);
  const caller = directory && !session?.parentId ? { directory } : undefined;
  const project = useLoad(async () => caller && covey.api.describeProject({ caller }), [directory]);
  const models = useLoad(async () => caller && covey.api.listModels({ caller }), [directory]).value;
  const running = session && isOpen(session);
  // The id stays while the message does, so sending again after a broken connection cannot double it.
  const requestId = useRef("");
  useEffect(() => { requestId.current = ""; }, [text, files]);
  useEffect(() => { if (restored) setText((typed) => typed || restored.text); }, [restored]);

  const send = (queued = false) => !busy && (text.trim() || files.length) && run(async () => {
    if (files.reduce((size, file) => size + file.size, 0) > maxAttached) throw new Error(`attachments may total ${maxAttached >> 20} MB`);
    const sent = await covey.api.prompt({
      sessionId: session?.id, caller, text, agent, model, queued, requestId: (requestId.current ||= crypto.randomUUID()),
      policy: running ? undefined : { wait: true }, attachments: await Promise.all(files.map(attachment)),
    });
    setText("");
    setFiles([]);
    if (!session) location.hash = sessionLink(sent.session!.id);
  });

  return (
    <div class="composer">
      <Problem error={error ?? project.error} />
      {project.value?.unconfined && <p class="note waiting">Commands run with no sandbox: {project.value.unconfined}</p>}
      {files.length > 0 && <div class="actions">{files.map((file) => (
        <button class="tag" aria-label={`Remove ${file.name}`} onClick={() => setFiles(files.filter((other) => other !== file))}>{file.name} ×</button>
      ))}</div>}
      <textarea
        aria-label="Message" placeholder={running ? "Steer the agent…" : session ? "Follow up…" : "Describe a change, or ask about the code…"} value={text} autofocus={!session}
        onInput={(event) => setText(event.currentTarget.value)}
        onPaste={(event) => setFiles([...files, ...(event.clipboardData?.files ?? [])])}
        onKeyDown={(event) => {
          if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
          event.preventDefault();
          send();
        }}
      />
      <div class="bar">
        <input ref={picker} type="file" multiple hidden onChange={({ currentTarget }) => { setFiles([...files, ...(currentTarget.files ?? [])]); currentTarget.value = ""; }} />
        <IconButton icon="clip" label="Attach files" onClick={() => picker.current?.click()} />
        {project.value && <Picker label="Agent" value={agent || session?.agent || project.value.defaultAgent} options={project.value.agents.filter((a) => a.primary).map((a) => a.name)} onPick={setAgent} />}
        {models && <Picker label="Model" value={model || session?.model || models.defaultModel} options={models.models.map((m) => m.id)} onPick={setModel} />}
        <span class="end" />
        {running && text && <button onClick={() => send(true)} title="Hold the message until the agent has answered">Queue</button>}
        {running && <button onClick={() => run(() => covey.api.cancel({ sessionId: session.id }))}>Stop</button>}
        <button class="primary round" aria-label="Send" disabled={busy || !(text.trim() || files.length)} onClick={() => send()}><Icon name="send" /></button>
      </div>
    </div>
  );
}

function Picker({ label, value, options, onPick }: { label: string; value: string; options: string[]; onPick: (value: string) => void }) {
  return (
    <select class="plain" aria-label={label} value={value} onChange={(event) => onPick(event.currentTarget.value)}>
      {[...new Set([value, ...options])].map((option) => <option key={option} value={option}>{option || `No ${label.toLowerCase()}`}</option>)}
    </select>
  );
}
