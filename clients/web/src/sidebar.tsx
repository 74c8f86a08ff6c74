import { Access } from "@covey/sdk";
import { useContext, useState } from "preact/hooks";
import { ago, baseName } from "./format";
import { useLoad } from "./hooks";
import { type Overview, refreshEvery } from "./overview";
import { Dot, Icon, IconButton } from "./parts";
import { covey, sessionLink, ViewerContext } from "./server";

const pageSize = 100;

function switchTheme() {
  const dark = localStorage.theme ? localStorage.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = document.documentElement.dataset.theme = dark ? "light" : "dark";
}

function signOut() {
  localStorage.removeItem("token");
  location.reload();
}

export function Sidebar({ overview, projects, current }: { overview?: Overview; projects: string[]; current: string }) {
  const viewer = useContext(ViewerContext);
  const [query, setQuery] = useState("");
  const [project, setProject] = useState("");
  const [limit, setLimit] = useState(pageSize);
  const [permission, setPermission] = useState(window.Notification?.permission);
  const narrowed = query || project || limit > pageSize;
  const found = useLoad(async () => (narrowed ? (await covey.api.listSessions({ query, project, limit })).sessions : undefined), [query, project, limit], narrowed ? refreshEvery : undefined);
  const sessions = found.value ?? overview?.sessions;
  const searched = project || projects[0];
  const passages = useLoad(async () => (query.trim() ? (await covey.api.searchSessions({ query, project: searched })).passages : []), [query, searched]).value ?? [];
  const [ask] = overview?.asks ?? [];
  return (
    <aside class="sidebar">
      <a class="brand" href="#/"><img src="icon.svg" alt="" />Covey</a>
      {viewer.role >= Access.MEMBER && <a class="button" href="#/"><Icon name="plus" />New session</a>}
      <input id="search" type="search" aria-label="Search sessions" placeholder="Search  ( / )" onInput={(event) => setQuery(event.currentTarget.value)} />
      {projects.length > 1 && (
        <select aria-label="Project" onChange={(event) => setProject(event.currentTarget.value)}>
          <option value="">All projects</option>
          {projects.map((path) => <option key={path} value={path} title={path}>{baseName(path)}</option>)}
        </select>
      )}
      {ask && <a class="banner waiting" href={sessionLink(ask.sessionId)}><Icon name="bell" />{overview!.asks.length} waiting for you</a>}
      <nav class="sessions" aria-label="Sessions">
        {sessions?.map((session) => (
          <a key={session.id} href={sessionLink(session.id)} title={session.project} aria-current={session.id === current ? "page" : undefined}>
            <Dot session={session} /><span class="subject">{session.title}</span><span class="muted end">{ago(session.updated)}</span>
          </a>
        ))}
        {sessions?.length === 0 && <p class="muted">{narrowed ? "No title matches." : "No sessions yet."}</p>}
        {passages.length > 0 && <h2 class="muted">Said in {baseName(searched ?? "")}</h2>}
        {passages.map(({ sessionId, title, text }) => <a class="passage" href={sessionLink(sessionId)}><span class="subject">{title}</span><span class="subject muted">{text}</span></a>)}
        {sessions?.length === limit && <button class="plain small" onClick={() => setLimit(limit + pageSize)}>Show more</button>}
      </nav>
      <footer>
        <a class="button plain" href="#/usage"><Icon name="chart" />Usage</a>
        {viewer.role === Access.ADMIN && <a class="button plain" href="#/admin"><Icon name="shield" />Admin</a>}
        <span class="end" />
        {permission === "default" && <IconButton icon="bell" label="Turn on notifications" onClick={() => Notification.requestPermission().then(setPermission)} />}
        <IconButton icon="theme" label="Switch theme" onClick={switchTheme} />
        {viewer.name && <IconButton icon="out" label={`Sign out ${viewer.name}`} onClick={signOut} />}
      </footer>
    </aside>
  );
}
