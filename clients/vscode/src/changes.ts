import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { type FilePatch, parsePatch, textBefore } from "@covey/sdk";
import { commands, Uri, window } from "vscode";
import { sessionsHere, withCovey } from "./daemon";

/** Shows what a session changed in the editor's diff view. */
export class Changes {
  static readonly scheme = "covey";
  private readonly texts = new Map<string, string>();

  provideTextDocumentContent(uri: Uri) {
    return this.texts.get(uri.toString());
  }

  async show() {
    const sessions = await withCovey(sessionsHere);
    if (!sessions.length) throw new Error("this project has no sessions");
    const picked = await window.showQuickPick(sessions.map((session) => ({ label: session.title, description: session.id, session })), { title: "Whose changes?", matchOnDescription: true });
    if (!picked) return;
    const { id, project, title } = picked.session;
    const files = parsePatch(new TextDecoder().decode(await withCovey((covey) => covey.diff(id))));
    if (!files.length) return void window.showInformationMessage("That session changed no files.");
    this.texts.clear();
    const sides = [];
    for (const file of files) sides.push(await this.sides(join(project, file.path), file));
    await commands.executeCommand("vscode.changes", `Covey: ${title}`, sides);
  }

  /** The right side is the file itself, unless it has changed again where the session changed it: then each side has only the hunks. */
  private async sides(path: string, file: FilePatch): Promise<[Uri, Uri, Uri]> {
    const real = Uri.file(path);
    const virtual = (text: string) => {
      const uri = real.with({ scheme: Changes.scheme, query: crypto.randomUUID() });
      this.texts.set(uri.toString(), text);
      return uri;
    };
    if (file.binary) return [real, virtual(""), virtual(`A binary file was ${file.status}.`)];
    const now = await readFile(path, "utf8").catch(() => undefined);
    const before = now === undefined || file.status === "deleted" ? undefined : textBefore(file, now);
    if (before !== undefined) return [real, virtual(before), real];
    const hunks = (side: "before" | "after") => file.lines.filter((line) => line[side]).map((line) => `${line.text}\n`).join("");
    return [real, virtual(hunks("before")), virtual(hunks("after"))];
  }
}
