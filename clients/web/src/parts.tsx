// Small pieces that every page uses.
import type { ConnectError, Session } from "@covey/sdk";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { standing } from "./format";

const paths = {
  menu: "M4 7h16M4 12h16M4 17h16",
  plus: "M12 5v14M5 12h14",
  chart: "M5 20V11M12 20V4M19 20v-6",
  shield: "M12 3l8 3v6c0 5-4 8-8 9-4-1-8-4-8-9V6z",
  theme: "M20 14A8 8 0 1 1 10 4a6.500 6.500 0 0 0 10 10z",
  bell: "M5 17h14l-2-3v-4a5 5 0 0 0-10 0v4zM10 20h4",
  clip: "M19 11l-7 7a4.500 4.500 0 0 1-6.500-6.500l7-7a3 3 0 0 1 4.500 4.500l-7 7a1.500 1.500 0 0 1-2-2l6-6",
  send: "M12 19V5M6 11l6-6 6 6",
  link: "M10 14a4 4 0 0 0 6 0l3-3a4 4 0 0 0-6-6l-1 1M14 10a4 4 0 0 0-6 0l-3 3a4 4 0 0 0 6 6l1-1",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  out: "M10 4H5v16h5M15 8l4 4-4 4M9 12h10",
};

export const Icon = ({ name }: { name: keyof typeof paths }) => <svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d={paths[name]} /></svg>;

export function IconButton({ icon, label, onClick }: { icon: keyof typeof paths; label: string; onClick: () => void }) {
  return <button type="button" class="plain" aria-label={label} title={label} onClick={onClick}><Icon name={icon} /></button>;
}

export const Problem = ({ error }: { error?: ConnectError }) => (error ? <p class="problem" role="alert">{error.rawMessage}</p> : null);

export const Empty = ({ title, children }: { title: string; children?: ComponentChildren }) => <div class="empty"><h2>{title}</h2><p>{children}</p></div>;

export function Dot({ session }: { session: Session }) {
  const [word, tone] = standing(session);
  return <span class={`dot ${tone}`} role="img" aria-label={word} title={word} />;
}

export function Meter({ parts, total, label }: { parts: [value: number, tone: string][]; total: number; label: string }) {
  return <div class="meter" role="img" aria-label={label}>{parts.map(([value, tone]) => <span class={tone} style={{ width: `${(100 * value) / (total || 1)}%` }} />)}</div>;
}

/** A scrolling list of equally high rows, of which only those in view are drawn. */
export function Rows<T>({ items, height, label, row }: { items: T[]; height: number; label: string; row: (item: T, index: number) => ComponentChildren }) {
  const [top, setTop] = useState(0);
  const first = Math.max(0, Math.min(Math.floor(top / height), items.length) - 10);
  const shown = items.slice(first, first + Math.ceil(screen.height / height) + 20);
  return (
    <div class="rows" role="list" tabIndex={0} aria-label={label} onScroll={(event) => setTop(event.currentTarget.scrollTop)}>
      <div style={{ paddingTop: `${first * height}px`, height: `${items.length * height}px` }}>
        {shown.map((item, i) => <div role="listitem" key={first + i} style={{ height: `${height}px` }}>{row(item, first + i)}</div>)}
      </div>
    </div>
  );
}

export function Dialog({ title, onClose, children }: { title: string; onClose: () => void; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return <dialog ref={dialog} aria-label={title} onClose={onClose}><h2>{title}</h2>{children}</dialog>;
}

/** A secret or an address, ready to be copied. */
export const Copyable = ({ label, value }: { label: string; value: string }) => (
  <input class="mono" readOnly aria-label={label} value={value} onFocus={(event) => event.currentTarget.select()} />
);

export function download(name: string, parts: BlobPart[]) {
  const href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
