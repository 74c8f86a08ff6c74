import { Access } from "@covey/sdk";
import { useContext, useState } from "preact/hooks";
import { Composer } from "./composer";
import { ago, baseName } from "./format";
import type { Overview } from "./overview";
import { Dot } from "./parts";
import { sessionLink, ViewerContext } from "./server";

export function Home({ overview, projects }: { overview?: Overview; projects: string[] }) {
  const viewer = useContext(ViewerContext);
  const [directory, setDirectory] = useState(viewer.directory);
  return (
    <div class="page home">
      <img src="icon.svg" alt="" />
      {viewer.directory ? <>
        <h1>What shall we do in {baseName(directory)}?</h1>
        <label class="folder">
          Project
          <input class="mono" list="projects" value={directory} onChange={(event) => setDirectory(event.currentTarget.value.trim() || viewer.directory)} />
          <datalist id="projects">{projects.map((path) => <option value={path} />)}</datalist>
        </label>
        <Composer directory={directory} />
        {projects.length > 1 && <div class="actions">{projects.slice(0, 8).map((path) => <button class="tag" title={path} aria-pressed={path === directory} onClick={() => setDirectory(path)}>{baseName(path)}</button>)}</div>}
      </> : viewer.role >= Access.MEMBER ? <FromRepository /> : <h1>Your team's jobs</h1>}
      <div class="cards">
        {overview?.sessions.slice(0, 4).map((session) => (
          <a class="card" href={sessionLink(session.id)}>
            <span class="name"><Dot session={session} /><b class="subject">{session.title}</b></span>
            <span class="subject muted">{baseName(session.project)} · {ago(session.updated)}{session.activity && ` · ${session.activity}`}</span>
          </a>
        ))}
      </div>
    </div>
  );
}

function FromRepository() {
  const [url, setUrl] = useState<string>(localStorage.repository ?? "");
  const [ref, setRef] = useState("");
  return <>
    <h1>What shall we do?</h1>
    <div class="source">
      <label class="folder">
        Repository
        <input class="mono" type="url" placeholder="https://git.example.com/shop/api" value={url} autofocus={!url} onInput={(event) => setUrl(event.currentTarget.value.trim())} onChange={() => keep(url)} />
      </label>
      <label class="folder">Ref<input class="mono" placeholder="default branch" value={ref} onInput={(event) => setRef(event.currentTarget.value.trim())} /></label>
    </div>
    <Composer directory="" source={{ url, ref }} />
    <p class="muted">To start from a checkout, with its configuration, use <code>covey run --server {location.origin}</code></p>
  </>;
}

/** A URL with a user or a password in it is refused by the server, and is not stored here either. */
function keep(url: string) {
  if (!url.includes("@")) localStorage.repository = url;
}
