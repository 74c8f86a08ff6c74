import { realpathSync } from "node:fs";
import { sep } from "node:path";
import type { Covey, Session } from "@covey/sdk";
import { local } from "@covey/sdk/local";
import { workspace } from "vscode";

export const program = () => workspace.getConfiguration("covey").get("path", "covey");

export function folder(): string {
  const [first] = workspace.workspaceFolders ?? [];
  if (!first) throw new Error("open a folder first");
  return first.uri.fsPath;
}

let client: Covey | undefined;

/** A token ends with its daemon, so after a failure the next use connects anew. */
export async function withCovey<T>(use: (covey: Covey) => Promise<T>): Promise<T> {
  try {
    return await use((client ??= await local({ directory: folder(), command: program() })));
  } catch (error) {
    client = undefined;
    throw error;
  }
}

/** The latest sessions whose project holds the workspace's folder, or lies in it. */
export async function sessionsHere(covey: Covey, open = false): Promise<Session[]> {
  const here = realpathSync(folder()) + sep;
  const { sessions } = await covey.api.listSessions({ open, limit: 1000 });
  return sessions.filter(({ project }) => here.startsWith(project + sep) || project.startsWith(here));
}
