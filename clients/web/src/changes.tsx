import { Access, type FilePatch, isOpen, parsePatch, type PatchLine, type Session } from "@covey/sdk";
import { useContext, useState } from "preact/hooks";
import { ApplyDialog, Unapplied } from "./apply";
import { plural, sum, visible } from "./format";
import { useLoad } from "./hooks";
import { download, Empty, Problem, Rows } from "./parts";
import { covey, ViewerContext } from "./server";

export function Changes({ session, job, onUndo }: { session: Session; job: Map<string, Session>; onUndo?: (seq: bigint) => void }) {
  const viewer = useContext(ViewerContext);
  const [lastTurn, setLastTurn] = useState(false);
  const [path, setPath] = useState("");
  const [applying, setApplying] = useState(false);
  const member = viewer.role >= Access.MEMBER;
  const { value, error } = useLoad(async () => {
    const patch = await covey.diff(session.id, lastTurn ? session.turnSeq : 0n);
    return { patch, files: parsePatch(new TextDecoder().decode(patch)) };
  }, [lastTurn, isOpen(session) || session.lastSeq], isOpen(session) ? 3000 : undefined);
  const files = value?.files ?? [];
  const shown = files.find((file) => file.path === path) ?? files[0];
  const save = () => download(`${session.id}.patch`, [value!.patch]);
  return <>
    <div class="toolbar">
      <select aria-label="Span" onChange={(event) => setLastTurn(event.currentTarget.selectedIndex === 1)}><option>Whole session</option><option>Last turn</option></select>
      {shown && <>
        <span>{plural(files.length, "file")}</span><Counts added={sum(files, (file) => file.added)} removed={sum(files, (file) => file.removed)} />
        <span class="end" />
        <button onClick={save}>Download patch</button>
        {onUndo && <button onClick={() => onUndo(0n)}>Undo last turn</button>}
        {member && !viewer.directory && !isOpen(session) && !lastTurn && <button class="primary" onClick={() => setApplying(true)}>Apply…</button>}
      </>}
    </div>
    {viewer.directory && <Unapplied session={session} job={job} />}
    {applying && <ApplyDialog session={session} onDownload={save} onClose={() => setApplying(false)} />}
    <Problem error={error} />
    {value && !shown && <Empty title="No changes">Files that the agent changes appear here.</Empty>}
    {shown && (
      <div class="review">
        <Rows items={files} height={34} label="Changed files" row={(file) => (
          <button class="file" aria-current={file === shown} title={file.path} onClick={() => setPath(file.path)}>
            <span class={`mark ${file.status}`} title={file.status}>{file.status[0]!.toUpperCase()}</span><span class="subject">{visible(file.path)}</span><Counts {...file} />
          </button>
        )} />
        <File key={shown.path} file={shown} />
      </div>
    )}
  </>;
}

const Counts = ({ added, removed }: { added: number; removed: number }) => <span class="counts"><span class="good">+{added}</span> <span class="bad">−{removed}</span></span>;

const signs: Partial<Record<PatchLine["kind"], string>> = { added: "+", removed: "−" };

const File = ({ file }: { file: FilePatch }) => (
  <section class="code">
    <h2 class="mono">{visible(file.path)}</h2>
    {!file.lines.length ? <Empty title={file.binary ? "A binary file" : "An empty file"}>It was {file.status}.</Empty> : (
      <Rows items={file.lines} height={21} label="Diff" row={(line) => (
        <div class={`line ${line.kind}`}><i>{line.before}</i><i>{line.after}</i><b>{signs[line.kind]}</b>{visible(line.text.replace(/\r$/, ""))}</div>
      )} />
    )}
  </section>
);
