import { isOpen, Outcome, type Session, Status, type Usage } from "@covey/sdk";

type Time = { seconds: bigint; nanos: number } | undefined;

export const millis = (time: Time) => (time ? Number(time.seconds) * 1000 + time.nanos / 1e6 : 0);
export const dateTime = (time: Time) => new Date(millis(time)).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function duration(ms: number): string {
  const [size, unit] = ms >= 864e5 ? [864e5, "d"] : ms >= 36e5 ? [36e5, "h"] : ms >= 6e4 ? [6e4, "m"] : [1000, "s"];
  return (ms < 9950 ? (ms / 1000).toFixed(1) : Math.round(ms / size)) + unit;
}

export const ago = (time: Time) => (Date.now() - millis(time) < 6e4 ? "now" : duration(Date.now() - millis(time)));

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
export const count = (n: number | bigint) => compact.format(n);
export const plural = (n: number | bigint, noun: string) => `${n} ${noun}${Number(n) === 1 ? "" : "s"}`;
export const dollars = (cost: number) => `$${cost.toFixed(cost > 0 && cost < 0.1 ? 4 : 2)}`;
export const tokens = (u?: Usage) => (u ? Number(u.inputTokens + u.outputTokens + u.cacheReadTokens + u.cacheWriteTokens) : 0);
export const sum = <T>(items: T[], value: (item: T) => number) => items.reduce((total, item) => total + value(item), 0);
export const baseName = (path: string) => path.slice(path.lastIndexOf("/") + 1) || path;

/** A cost with unpriced tokens is only a lower bound. */
export function cost(usages: (Usage | undefined)[]): string {
  const known = sum(usages, (usage) => usage?.cost ?? 0);
  return !usages.some((usage) => usage?.unpriced) ? dollars(known) : known ? `≥ ${dollars(known)}` : "no price";
}

export type Tone = "busy" | "waiting" | "good" | "bad" | "quiet";

export function standing(session: Session): [word: string, tone: Tone] {
  switch (session.status) {
    case Status.QUEUED: return ["Queued", "quiet"];
    case Status.WAITING_FOR_USER: return ["Needs you", "waiting"];
    case Status.PARKED: return ["Parked", "waiting"];
    case Status.FAILED: return ["Failed", "bad"];
  }
  if (isOpen(session)) return ["Working", "busy"];
  return session.ended?.outcome === Outcome.CANCELLED ? ["Cancelled", "quiet"] : ["Done", "good"];
}

/** Makes visible the characters that could hide or reorder what a command really says. */
export const visible = (text: string) =>
  text.replace(/[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]/g, (c) => `⟨U+${c.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`);
