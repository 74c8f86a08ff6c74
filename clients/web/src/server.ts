// The connection to the server, and who the page is to it.
import { Access, Covey } from "@covey/sdk";
import { createContext } from "preact";

const fragment = new URLSearchParams(location.hash.slice(1));
if (fragment.has("token")) {
  localStorage.token = fragment.get("token");
  history.replaceState(null, "", fragment.has("session") ? `#/session/${fragment.get("session")}` : "#/");
}

/** Set if the page was opened by a share link, whose secret is never stored. */
export const share = fragment.has("share") ? { secret: fragment.get("share")! } : undefined;

export const covey = new Covey(share ? { url: `${location.origin}/shared`, token: share.secret } : {
  url: location.origin,
  // Read at each request, so that `covey web` in a terminal renews the pages that are open.
  get token() { return localStorage.token ?? ""; },
  get tenant() { return localStorage.tenant; },
});

export const shareAddress = (secret: string, session: string) => `#${new URLSearchParams({ share: secret, session })}`;

export function sessionLink(id: string, tab = ""): string {
  return share ? `${shareAddress(share.secret, id)}&tab=${tab}` : `#/session/${id}/${tab}`;
}

export interface Viewer {
  /** The folder that `covey web` ran in; empty on a cluster. */
  directory: string;
  name: string;
  role: Access;
}

export const guest: Viewer = { directory: "", name: "", role: Access.VIEWER };
export const ViewerContext = createContext(guest);

export async function identify(): Promise<Viewer> {
  const { directory } = await covey.console.describeConsole({});
  if (directory) return { directory, name: "", role: Access.MEMBER };
  const { name, role } = await covey.admin.whoAmI({});
  return { directory, name, role };
}
