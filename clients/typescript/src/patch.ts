export interface PatchLine {
  kind: "hunk" | "same" | "added" | "removed" | "note";
  text: string;
  /** Line numbers on each side, from 1. */
  before?: number;
  after?: number;
}

export interface FilePatch {
  path: string;
  status: "added" | "deleted" | "modified";
  binary: boolean;
  added: number;
  removed: number;
  lines: PatchLine[];
}

/** Splits a patch of Covey's into files. Binary contents are left out. */
export function parsePatch(patch: string): FilePatch[] {
  const files: FilePatch[] = [];
  let [before, after, inHunk] = [0, 0, false];
  for (const line of patch.split("\n")) {
    const file = files.at(-1);
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (line.startsWith("diff --git ")) {
      files.push({ path: headerPath(line.slice(11)), status: "modified", binary: false, added: 0, removed: 0, lines: [] });
      inHunk = false;
    } else if (!file || file.binary) {
      continue;
    } else if (hunk) {
      [before, after, inHunk] = [Number(hunk[1]), Number(hunk[2]), true];
      file.lines.push({ kind: "hunk", text: line });
    } else if (!inHunk) {
      if (line.startsWith("new file")) file.status = "added";
      else if (line.startsWith("deleted file")) file.status = "deleted";
      else if (/^(old|new) mode /.test(line)) file.lines.push({ kind: "note", text: line });
      else file.binary = /^(GIT binary patch|Binary files )/.test(line);
    } else if (line.startsWith("+")) {
      file.added++;
      file.lines.push({ kind: "added", text: line.slice(1), after: after++ });
    } else if (line.startsWith("-")) {
      file.removed++;
      file.lines.push({ kind: "removed", text: line.slice(1), before: before++ });
    } else if (line.startsWith(" ")) {
      file.lines.push({ kind: "same", text: line.slice(1), before: before++, after: after++ });
    } else if (line) {
      file.lines.push({ kind: "note", text: line });
    }
  }
  return files;
}

const escapes: Record<string, number> = { a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13 };

/** Covey's patches have no renames, so the two names of a header are equally long. */
function headerPath(names: string): string {
  const name = names.slice((names.length + 1) / 2);
  if (!name.startsWith('"')) return name.slice(2);
  const bytes = [...name.slice(3, -1).matchAll(/\\([0-7]{3})|\\(.)|[^\\]+/g)].flatMap(([plain, octal, letter]) =>
    octal ? [parseInt(octal, 8)] : letter ? [escapes[letter] ?? letter.charCodeAt(0)] : [...new TextEncoder().encode(plain)]);
  return new TextDecoder().decode(new Uint8Array(bytes));
}

/** The text that a file had before its patch, given the text after. Undefined if the patch does not fit. */
export function textBefore(file: FilePatch, textAfter: string): string | undefined {
  const after = textAfter.split(/(?<=\n)/);
  const before: string[] = [];
  let used = 0;
  for (const [i, line] of file.lines.entries()) {
    if (line.kind === "hunk" || line.kind === "note") continue;
    const text = line.text + (file.lines[i + 1]?.kind === "note" ? "" : "\n");
    if (line.after) {
      if (after[line.after - 1] !== text) return undefined;
      while (used < line.after - 1) before.push(after[used++]!);
      used++;
    }
    if (line.before) before.push(text);
  }
  return before.concat(after.slice(used)).join("");
}
