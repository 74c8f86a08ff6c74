// Steps through a session's log, loading only the page that ends at the chosen event.
import type { Event, Session } from "@covey/sdk";
import { useEffect, useState } from "preact/hooks";
import { dateTime } from "./format";
import { useLoad } from "./hooks";
import { eventsBetween, page, pageBefore } from "./live";
import { Problem } from "./parts";
import { Transcript } from "./transcript";

const isStep = ({ kind }: Event) => ["prompted", "replied", "callFinished", "ended"].includes(kind.case ?? "");

export function Replay({ session }: { session: Session }) {
  const last = Number(session.lastSeq);
  const [at, setAt] = useState(1);
  const [playing, setPlaying] = useState(false);
  const block = Math.floor(at / page);
  const { value: events = [], error } = useLoad(() => eventsBetween(session.id, pageBefore(BigInt(block * page)), BigInt((block + 2) * page)), [block, last]);
  const past = events.filter((event) => event.seq <= at);
  const next = () => setAt(Number(events.find((event) => event.seq > at && isStep(event))?.seq ?? Math.min(at + page, last)));
  const back = () => setAt(Number(past.findLast((event) => event.seq < at && isStep(event))?.seq ?? Math.max(at - page, 1)));
  useEffect(() => {
    if (at >= last) setPlaying(false);
    const timer = playing ? setTimeout(next, 700) : undefined;
    return () => clearTimeout(timer);
  }, [playing, at, events]);
  return <>
    <fieldset class="toolbar" disabled={!events.length}>
      <button disabled={at <= 1} onClick={back}>Back</button>
      <button class="primary" disabled={at >= last} onClick={() => setPlaying(!playing)}>{playing ? "Pause" : "Play"}</button>
      <button disabled={at >= last} onClick={next}>Next</button>
      <input type="range" aria-label="Event" min={1} max={last} value={at} onInput={(event) => setAt(event.currentTarget.valueAsNumber)} />
      <span class="muted">{at} of {last}{past.length > 0 && ` · ${dateTime(past.at(-1)!.time)}`}</span>
    </fieldset>
    <Problem error={error} />
    <div class="scroller" tabIndex={0}><div class="thread"><Transcript session={session} events={past} /></div></div>
  </>;
}
