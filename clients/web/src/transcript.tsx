// Draws a stretch of a session's log.
import { base64Encode } from "@bufbuild/protobuf/wire";
import { type Attachment, type Event, isUndone, Outcome, type Session, type ToolCall, type ToolResult } from "@covey/sdk";
import { type ComponentChildren, Fragment } from "preact";
import { useMemo, useState } from "preact/hooks";
import { dateTime, plural } from "./format";
import { Markdown } from "./markdown";
import { sessionLink } from "./server";

const callsShown = 12;
const linesShown = 400;

interface Props {
  session: Session;
  events: Event[];
  /** What running calls have printed so far. */
  output?: Map<string, string>;
  onUndo?: (seq: bigint) => void;
  /** Draw everything at once, for a file with no scripts. */
  whole?: boolean;
}

export function Transcript({ session, events, output, onUndo, whole }: Props) {
  const results = new Map<string, ToolResult>();
  const children = new Map<string, string>();
  const called = new Set<string>();
  for (const { kind } of events) {
    if (kind.case === "callFinished") results.set(kind.value.callId, kind.value);
    if (kind.case === "callStarted" && kind.value.childId) children.set(kind.value.callId, kind.value.childId);
    if (kind.case === "replied") for (const part of kind.value.message?.parts ?? []) if (part.kind.case === "call") called.add(part.kind.value.id);
  }
  const card = (call: ToolCall) => (
    <ToolCard key={call.id} call={call} result={results.get(call.id)} output={output?.get(call.id)} child={children.get(call.id)} whole={whole} />
  );

  function entry({ kind, seq, time }: Event): ComponentChildren {
    switch (kind.case) {
      case "prompted": return (kind.value.text || kind.value.attachments.length > 0) && (
        <div class="prompt">
          <div class="bubble" title={dateTime(time)}><p class="verbatim">{kind.value.text}</p><Attachments files={kind.value.attachments} /></div>
          {onUndo && <button class="plain small" onClick={() => onUndo(seq)}>Undo from here</button>}
        </div>
      );
      case "replied": {
        const parts = kind.value.message?.parts.map((part) => part.kind) ?? [];
        return (
          <div class="reply">
            {parts.map((part) => (part.case === "text" ? <Markdown text={part.value} /> : part.case === "reasoning" && part.value && <Reasoning text={part.value} />))}
            <Calls calls={parts.flatMap((part) => (part.case === "call" ? [part.value] : []))} card={card} whole={whole} />
          </div>
        );
      }
      case "callFinished": return !called.has(kind.value.callId) && <ToolCard result={kind.value} whole={whole} />;
      case "taskReported": return <ToolCard result={kind.value.result} child={kind.value.childId} whole={whole} />;
      case "checked": return <details class={`tool ${kind.value.passed ? "good" : "bad"}`}><summary><span class="dot" /><b>check</b><span>{kind.value.passed ? "passed" : "failed"}</span></summary><pre>{kind.value.output}</pre></details>;
      case "compacted": return <details class="aside"><summary>The conversation was summarised</summary><Markdown text={kind.value.summary} /></details>;
      case "notice": return <p class="note">{kind.value.text}</p>;
      case "parked": return <p class="note waiting">Parked: {kind.value.reason}</p>;
      case "agentSwitched": return <p class="note">Switched to {kind.value.agent}</p>;
      case "ended":
        if (kind.value.outcome === Outcome.FAILED) return <p class="problem">{kind.value.error}</p>;
        return kind.value.outcome === Outcome.CANCELLED && <p class="note">Cancelled</p>;
    }
    return null;
  }
  return <>{events.map((event) => !isUndone(session, event.seq) && <Fragment key={String(event.seq)}>{entry(event)}</Fragment>)}</>;
}

export const Reasoning = ({ text, open }: { text: string; open?: boolean }) => (
  <details class="aside" open={open}><summary>Reasoning</summary><p class="verbatim">{text}</p></details>
);

function Calls({ calls, card, whole }: { calls: ToolCall[]; card: (call: ToolCall) => ComponentChildren; whole?: boolean }) {
  const [limit, setLimit] = useState(whole ? Infinity : callsShown);
  return <>
    {calls.slice(0, limit).map(card)}
    {calls.length > limit && <button class="plain small" onClick={() => setLimit(limit + 100)}>{plural(calls.length - limit, "more call")}</button>}
  </>;
}

const subjects = ["command", "pattern", "filePath", "url", "query", "description", "path"];

function ToolCard({ call, result, output, child, whole }: { call?: ToolCall; result?: ToolResult; output?: string; child?: string; whole?: boolean }) {
  const [open, setOpen] = useState(false);
  const args: Record<string, unknown> = useMemo(() => JSON.parse(call?.arguments || "{}"), [call]);
  const subject = subjects.map((name) => args[name]).find((value) => typeof value === "string") ?? result?.output.slice(0, 200);
  const failed = result?.failed || !!result?.exitCode;
  return (
    <div>
      <details class={`tool ${!result ? "busy" : failed ? "bad" : "good"}`} onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>
          <span class="dot" /><b>{call?.tool ?? result?.tool}</b><span class="subject mono">{subject}</span>
          {failed && <span class="tag bad">{result?.exitCode ? `exit ${result.exitCode}` : "failed"}</span>}
          {!!result?.changes.length && <span class="tag">{plural(result.changes.length, "file")}</span>}
        </summary>
        {(open || whole) && <>
          {call && !(result?.diff && "filePath" in args) && <dl>{Object.entries(args).map(([name, value]) => <><dt>{name}</dt><dd>{typeof value === "string" ? value : JSON.stringify(value, null, 1)}</dd></>)}</dl>}
          {result?.diff && <InlineDiff text={result.diff} whole={whole} />}
          {result?.output && <pre tabIndex={0}>{result.output}</pre>}
          <Attachments files={result?.attachments ?? []} />
          {child && <a class="more" href={whole ? `#${child}` : sessionLink(child)}>Open the subagent →</a>}
        </>}
      </details>
      {output && <pre class="printing">{output.trimEnd().split("\n").slice(-8).join("\n")}</pre>}
    </div>
  );
}

export function InlineDiff({ text, whole }: { text: string; whole?: boolean }) {
  const lines = text.trimEnd().split("\n");
  const rest = whole ? [] : lines.splice(linesShown);
  const kind = (line: string) => (/^(@@|diff |\+\+\+ |--- )/.test(line) ? "hunk" : line[0] === "+" ? "added" : line[0] === "-" ? "removed" : "");
  return <pre class="inline-diff" tabIndex={0}>{lines.map((line) => <span class={kind(line)}>{line}{"\n"}</span>)}{rest.join("\n")}</pre>;
}

export const imageTypes = ["image/png", "image/jpeg", "image/gif", "image/webp"];

const Attachments = ({ files }: { files: Attachment[] }) => <>{files.map((file) => (imageTypes.includes(file.mediaType) ? <Picture file={file} /> : <span class="tag">{file.name}</span>))}</>;

function Picture({ file }: { file: Attachment }) {
  const source = useMemo(() => `data:${file.mediaType};base64,${base64Encode(file.data)}`, [file]);
  return <img class="attachment" alt={file.name} src={source} />;
}
