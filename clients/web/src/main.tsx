import { Code } from "@covey/sdk";
import { render } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { AdminPage } from "./admin";
import { Home } from "./home";
import { useLoad, useWindowEvent } from "./hooks";
import { useOverview } from "./overview";
import { IconButton } from "./parts";
import { identify, share, ViewerContext } from "./server";
import { SessionPage } from "./session";
import { Sidebar } from "./sidebar";
import { SignIn } from "./signin";
import { UsagePage } from "./usage";

function Console({ onLapse }: { onLapse: () => void }) {
  useWindowEvent("hashchange");
  const { directory } = useContext(ViewerContext);
  const [, page, id = "", tab = ""] = location.hash.split("/");
  const { value: overview, error } = useOverview(id);
  const [menu, setMenu] = useState(false);
  useEffect(() => setMenu(false), [location.hash]);
  useEffect(() => { if (error?.code === Code.Unauthenticated) onLapse(); }, [error]);
  const projects = [...new Set([directory, ...(overview?.sessions.map((session) => session.project) ?? [])])].filter(Boolean);
  return (
    <div class={menu ? "console menu-open" : "console"}>
      <span class="menu"><IconButton icon="menu" label="Menu" onClick={() => setMenu(!menu)} /></span>
      <Sidebar overview={overview} projects={projects} current={id} />
      <main onClick={() => setMenu(false)}>
        {page === "session" ? <SessionPage key={id} id={id} tab={tab} />
          : page === "usage" ? <UsagePage />
          : page === "admin" ? <AdminPage />
          : <Home overview={overview} projects={projects} />}
      </main>
    </div>
  );
}

function App() {
  const { value, error, reload } = useLoad(identify, [useWindowEvent("storage")]);
  if (error) return <SignIn refusal={error} onDone={reload} />;
  return value ? <ViewerContext.Provider value={value}><Console onLapse={reload} /></ViewerContext.Provider> : null;
}

function Shared() {
  useWindowEvent("hashchange");
  const fragment = new URLSearchParams(location.hash.slice(1));
  const id = fragment.get("session") ?? "";
  return <main><SessionPage key={id} id={id} tab={fragment.get("tab") ?? ""} /></main>;
}

// Credentials are read once, so an address with other ones begins afresh.
addEventListener("hashchange", () => {
  const fragment = new URLSearchParams(location.hash.slice(1));
  if (fragment.has("token") || (fragment.get("share") ?? undefined) !== share?.secret) location.reload();
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || (event.target as Element).matches("input, textarea, select")) return;
  event.preventDefault();
  document.getElementById("search")?.focus();
});
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
render(share ? <Shared /> : <App />, document.body);
