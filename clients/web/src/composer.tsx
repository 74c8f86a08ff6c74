import { isOpen, type Session } from "@covey/sdk";
import { useEffect, useRef, useState } from "preact/hooks";
import { visible } from "./format";
import { useAction, useLoad } from "./hooks";
import { Dialog, Icon, IconButton, Problem } from "./parts";
import { covey, sessionLink } from "./server";
import { useSuggestions } from "./suggestions";
import { imageTypes } from "./transcript";

const maxAttached = 20 << 20;

async function attachment(file: File) {
  const data = new Uint8Array(await file.arrayBuffer());
  if ([...imageTypes, "application/pdf"].includes(file.type)) return { name: file.name, mediaType: file.type, data };
  const text = new TextDecoder(data[0] === 0xff ? "utf-16le" : data[0] === 0xfe ? "utf-16be" : "utf-8").decode(data);
  if (text.includes("\0")) throw new Error(`cannot attach ${file.name}: it is not text, a PDF, or a PNG, JPEG, GIF or WebP image`);
  return { name: file.name, mediaType: "text/plain", data: new TextEncoder().encode(text) };
}

const compact = { text: "/compact", description: "Summarise the conversation to free context" };

interface Props {
  /** The project's folder on a laptop; empty on a cluster. */
  directory: string;
  session?: Session;
  /** On a cluster, where a new session gets its files. */
  source?: { url: string; ref: string };
  /** A prompt that undo took back. */
  restored?: { text: string };
}

/** What the server said of the last message. It outlives the composer, which a new session replaces. */
let remarks = { session: "", notes: [] as string[] };

export function Composer({ directory, session, source, restored }: Props) {
  const [text, setText] = useState("");
  const [caret, setCaret] = useState(0);
  const [files, setFiles] = useState<File[]>([]);
  const [agent, setAgent] = useState("");
  const [model, setModel] = useState("");
  const [held, setHeld] = useState<{ path: string; guard: string; answer: (accepted: string) => void }>();
  const { busy, error, run, dismiss } = useAction();
  const picker = useRef<HTMLInputElement>(null);
  const input = useRef<HTMLTextAreaElement>(null);
  const caller = { directory };
  const child = !!session?.parentId;
  const project = useLoad(async () => (child ? undefined : covey.api.describeProject({ caller })), [directory]);
  const models = useLoad(async () => (child ? undefined : covey.api.listModels({ caller })), [directory]).value;
  const running = session && isOpen(session);
  const suggestions = useSuggestions(text, caret, directory, session && !running ? [compact] : [], (word, by) => {
    input.current!.setRangeText(by, caret - word.length, caret, "end");
    typed(input.current!);
  });
  // The id stays while the message does, so sending again after a broken connection cannot double it.
  const requestId = useRef("");
  useEffect(() => { requestId.current = ""; dismiss(); }, [text, files, directory, source?.url, source?.ref]);
  useEffect(() => { if (restored) setText((typed) => typed || restored.text); }, [restored]);

  function typed({ value, selectionStart }: HTMLTextAreaElement) {
    setText(value);
    setCaret(selectionStart);
  }

  async function deliver(queued: boolean, answers: Record<string, string>): Promise<{ session?: Session; notes?: string[]; guarded?: string; guard?: string }> {
    if (session && text.trim() === compact.text) return covey.api.compact({ sessionId: session.id, caller });
    if (files.reduce((size, file) => size + file.size, 0) > maxAttached) throw new Error(`attachments may total ${maxAttached >> 20} MB`);
    const prompt = {
      sessionId: session?.id, text, agent, model, queued, steerOnly: child, requestId: (requestId.current ||= crypto.randomUUID()),
      policy: running ? undefined : { wait: true }, attachments: await Promise.all(files.map(attachment)),
    };
    if (directory) return covey.checkout.send({ prompt: { ...prompt, caller }, answers });
    if (source && !source.url) throw new Error("give the URL of the repository to work on");
    return covey.api.prompt({ ...prompt, caller: source ? await covey.fetch(source.url, source.ref) : running ? undefined : caller });
  }

  const send = (queued = false, answers: Record<string, string> = {}) => !busy && (text.trim() || files.length) && run(async () => {
    setHeld(undefined);
    const { session: sent, notes = [], guarded = "", guard = "" } = await deliver(queued, answers);
    if (!sent) return setHeld({ path: guarded, guard, answer: (accepted) => send(queued, { ...answers, [guarded]: accepted }) });
    remarks = { session: sent.id, notes };
    setText((now) => (now === text ? "" : now));
    setFiles([]);
    if (!session) location.hash = sessionLink(sent.id);
  });

  return (
    <div class="composer">
      {suggestions.list}
      <Problem error={error ?? project.error ?? suggestions.error} />
      {remarks.session === session?.id && remarks.notes.map((note) => <p class="note waiting" role="status">Sent; {note}.</p>)}
      {busy && source && <p class="note" role="status">Fetching the repository…</p>}
      {project.value?.unconfined && <p class="note waiting">Commands run with no sandbox: {project.value.unconfined}</p>}
      {held && (
        <Dialog title={`Send ${visible(held.path)} to the model?`} onClose={() => setHeld(undefined)}>
          <p class="verbatim">{visible(held.guard)}.</p>
          <div class="actions"><button onClick={() => held.answer("")}>Send without it</button><button onClick={() => held.answer(held.guard)}>Attach it</button></div>
        </Dialog>
      )}
      {files.length > 0 && <div class="actions">{files.map((file) => (
        <button class="tag" aria-label={`Remove ${file.name}`} onClick={() => setFiles(files.filter((other) => other !== file))}>{file.name} ×</button>
      ))}</div>}
      <textarea
        ref={input} aria-label="Message" value={text} autofocus={!session && (!source || !!source.url)}
        placeholder={`${running ? "Steer the agent" : session ? "Follow up" : "Describe a change, or ask about the code"}${directory ? ". / for commands, @ for files" : "…"}`}
        aria-autocomplete="list" aria-controls={suggestions.active && "suggestions"} aria-activedescendant={suggestions.active}
        onInput={(event) => typed(event.currentTarget)} onKeyUp={(event) => typed(event.currentTarget)} onClick={(event) => typed(event.currentTarget)}
        onPaste={(event) => setFiles([...files, ...(event.clipboardData?.files ?? [])])}
        onKeyDown={(event) => {
          if (event.shiftKey || event.isComposing) return;
          if (suggestions.takes(event.key)) return event.preventDefault();
          if (event.key !== "Enter") return;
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
