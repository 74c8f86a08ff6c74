// Follows a job: the state of all its sessions, and the end of one session's log.
import { ConnectError, DeltaKind, type Event, type Session, type WatchResponse } from "@covey/sdk";
import { useEffect, useMemo, useState } from "preact/hooks";
import { useWindowEvent } from "./hooks";
import { covey } from "./server";

/** How many events are loaded at a time. */
export const page = 120;
const maxOutput = 8000;

export async function eventsBetween(id: string, after: bigint, last: bigint): Promise<Event[]> {
  const events: Event[] = [];
  for await (const more of covey.events(id, after, last)) events.push(...more);
  return events;
}

export const pageBefore = (last: bigint) => (last > page ? last - BigInt(page) : 0n);

export class Live {
  readonly sessions = new Map<string, Session>();
  events: Event[] = [];
  /** Output that is not in the log yet. */
  draft = { text: "", reasoning: "", output: new Map<string, string>() };
  dropped = false;
  error?: ConnectError;
  /** While the reader is at the end, old events are let go. */
  atEnd = true;
  private after?: bigint;

  constructor(readonly id: string, private readonly draw: () => void) {}

  async follow(signal: AbortSignal) {
    const onDrop = () => {
      this.dropped = true;
      this.draft.text = this.draft.reasoning = "";
      this.draw();
    };
    try {
      this.after ??= pageBefore((await covey.api.getSession({ sessionId: this.id }, { signal })).session!.lastSeq);
      for await (const batch of covey.follow({ sessionId: this.id, afterSeq: this.after, tree: true, deltas: true }, { signal, onDrop, patience: Infinity })) {
        this.apply(batch);
      }
    } catch (error) {
      if (!signal.aborted) this.error = ConnectError.from(error);
      this.draw();
    }
  }

  async loadEarlier() {
    const first = this.events[0]!;
    const earlier = await eventsBetween(this.id, pageBefore(first.seq - 1n), first.seq - 1n);
    if (this.events[0] === first) this.events = earlier.concat(this.events);
    this.draw();
  }

  private apply({ sessions, events, deltas }: WatchResponse) {
    const { draft } = this;
    [this.dropped, this.error] = [false, undefined];
    for (const session of sessions) this.sessions.set(session.id, session);
    for (const { kind, seq } of events) {
      this.after = seq;
      if (kind.case === "callFinished") draft.output.delete(kind.value.callId);
      if (kind.case === "replied" || kind.case === "parked" || kind.case === "ended") draft.text = draft.reasoning = "";
    }
    if (events.length) this.events = this.events.concat(events);
    if (events.length && this.atEnd && this.events.length > 3 * page) this.events = this.events.slice(-2 * page);
    for (const { kind, text, callId } of deltas) {
      if (kind === DeltaKind.TEXT) draft.text += text;
      if (kind === DeltaKind.REASONING) draft.reasoning += text;
      if (kind === DeltaKind.TOOL_OUTPUT) draft.output.set(callId, ((draft.output.get(callId) ?? "") + text).slice(-maxOutput));
    }
    this.draw();
  }
}

/** A hidden page lets its stream go, because a browser gives all the pages of a server only six connections. */
export function useLive(id: string): Live {
  const [, setFrame] = useState(0);
  const live = useMemo(() => {
    let frame = 0;
    return new Live(id, () => {
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(setFrame);
    });
  }, [id]);
  const changes = useWindowEvent("visibilitychange") + useWindowEvent("storage");
  useEffect(() => {
    const stop = new AbortController();
    if (!document.hidden) void live.follow(stop.signal);
    return () => stop.abort();
  }, [live, changes]);
  return live;
}
