// Map and best jobs.
import { type BatchProgress, Code, isOpen, type Session, TargetOutcome } from "@covey/sdk";
import { cost, duration, type Tone } from "./format";
import { useLoad } from "./hooks";
import { Empty, Meter, Problem, Rows } from "./parts";
import { covey, sessionLink } from "./server";

export function Progress({ batch: { total, running, passed, failed } }: { batch: Pick<BatchProgress, "total" | "running" | "passed" | "failed"> }) {
  const label = `${passed} of ${total} passed, ${failed} failed, ${running} running`;
  return <div class="progress"><Meter total={total} label={label} parts={[[passed, "good"], [failed, "bad"], [running, "busy"]]} /><span>{label}</span></div>;
}

const outcomes: Record<TargetOutcome, [string, Tone]> = {
  [TargetOutcome.UNSPECIFIED]: ["not started", "quiet"],
  [TargetOutcome.RUNNING]: ["running", "busy"],
  [TargetOutcome.MERGED]: ["merged", "good"],
  [TargetOutcome.KEPT]: ["kept", "good"],
  [TargetOutcome.FAILED]: ["failed", "bad"],
};

export function Targets({ session }: { session: Session }) {
  const { value, error } = useLoad(() => covey.api.getBatch({ sessionId: session.id }), [isOpen(session)], isOpen(session) ? 2000 : undefined);
  if (!value?.batch) return error && ![Code.NotFound, Code.FailedPrecondition].includes(error.code) ? <Problem error={error} /> : <Empty title="No map or best" />;
  const { batch, targets } = value;
  const having = (tone: Tone) => targets.filter((target) => outcomes[target.outcome][1] === tone).length;
  return <>
    {!session.batch && <Progress batch={{ total: targets.length, running: having("busy"), passed: having("good"), failed: having("bad") }} />}
    <div class="toolbar"><span class="subject">{batch.prompt}</span>{batch.check && <span class="muted end">checked by <code>{batch.check}</code></span>}</div>
    <Rows items={targets} height={38} label="Targets" row={(target, i) => (
      <a class="target" href={sessionLink(target.childId || session.id, target.outcome === TargetOutcome.KEPT ? "changes" : "")}>
        <span class={`tag ${outcomes[target.outcome][1]}`}>{outcomes[target.outcome][0]}</span>
        <span class="subject mono">{target.target || `try ${i + 1}`}</span><span class="subject muted wide">{target.detail}</span>
        <span class="number">{target.seconds > 0 && duration(target.seconds * 1000)}</span><span class="number wide">{cost([target.usage])}</span>
      </a>
    )} />
  </>;
}
