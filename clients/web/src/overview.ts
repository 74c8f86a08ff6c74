// What is going on across all sessions, and the notifications that follow from it.
import { type Ask, isOpen, type Session } from "@covey/sdk";
import { useEffect, useRef } from "preact/hooks";
import { millis, standing } from "./format";
import { useLoad } from "./hooks";
import { covey, sessionLink } from "./server";

export interface Overview {
  sessions: Session[];
  asks: Ask[];
}

export const refreshEvery = 2500;

function notify(title: string, body: string, tag: string, session: string) {
  if (!("Notification" in window) || Notification.permission !== "granted" || document.hasFocus()) return;
  new Notification(title, { body, tag, icon: "icon.svg" }).onclick = () => {
    focus();
    location.hash = sessionLink(session);
  };
}

export function useOverview(route: string) {
  const loaded = useLoad(async (): Promise<Overview> => {
    const [{ sessions }, { asks }] = await Promise.all([covey.api.listSessions({}), covey.api.listAsks({})]);
    return { sessions, asks };
  }, [route], refreshEvery);
  const previous = useRef<Overview | undefined>(undefined);
  useEffect(() => {
    const [before, now] = [previous.current, loaded.value];
    previous.current = now;
    if (!before || !now) return;
    const known = new Set(before.asks.map((ask) => ask.id));
    const ask = now.asks.find(({ id }) => !known.has(id));
    if (ask) notify("Covey needs you", ask.title, ask.id, ask.sessionId);
    // A hidden page is woken seldom, so a whole turn can pass between two looks.
    const earlier = new Map(before.sessions.map((session) => [session.id, session]));
    const lastLook = Math.max(0, ...before.sessions.map((session) => millis(session.updated)));
    for (const session of now.sessions) {
      const was = earlier.get(session.id);
      const ran = (was && isOpen(was)) || millis(session.turnStarted) > lastLook;
      if (ran && !isOpen(session)) notify(standing(session)[0], session.title, `${session.id}/${session.turnSeq}`, session.id);
    }
  }, [loaded.value]);
  return loaded;
}
