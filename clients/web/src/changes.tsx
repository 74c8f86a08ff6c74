import { Access, type FilePatch, isOpen, parsePatch, type PatchLine, type Session } from "@covey/sdk";
import { useContext, useState } from "preact/hooks";
import { plural, sum, visible } from "./format";
import { useLoad } from "./hooks";
import { download, Empty, Problem, Rows } from "./parts";
import { covey, ViewerContext } from "./server";

export function Changes({ session, onUndo }: { session: Session; onUndo?: (seq: bigint) => void }) {
  const viewer = useContext(ViewerContext);
  const [lastTurn, setLastTurn] = useState(false);
  const [path, setPath] = useState("");
  const { value, error } = useLoad(async () => {
    const patch = await covey.diff(session.id, lastTurn ? session.turnSeq : 0n);
    return { patch, files: parsePatch(new TextDecoder().decode(patch)) };
  }, [lastTurn, isOpen(session) || session.lastSeq], isOpen(session) ? 3000 : undefined);
  const files = value?.files ?? [];
  const shown = files.find((file) => file.path === path) ?? files[0];
  return <>
    <div class="toolbar">
      <select aria-label="Span" onChange={(event) => setLastTurn(event.currentTarget.selectedIndex === 1)}><option>Whole session</option><option>Last turn</option></select>
      {shown && <>
        <span>{plural(files.length, "file")}</span><Counts added={sum(files, (file) => file.added)} removed={sum(files, (file) => file.removed)} />
        <span class="end" />
        {(!viewer.directory || session.parentId) && viewer.role >= Access.MEMBER && <span class="muted">{session.parentId ? "If it is not merged, apply" : "Apply"} with <code>covey apply -s {session.id}</code></span>}
        <button onClick={() => download(`${session.id}.patch`, [value!.patch])}>Download patch</button>
        {onUndo && <button onClick={() => onUndo(0n)}>Undo last turn</button>}
      </>}
    </div>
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
