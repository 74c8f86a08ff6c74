import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { parsePatch, textBefore } from "@covey/sdk";

let seed = 1;
const below = (n) => (seed = (seed * 48271) % 2147483647) % n;
const words = ["a", "b", "", "++ b/x", "-- a/x", "@@ -1 +1 @@", "diff --git a/x b/x", "\\", "é\r"];
const line = () => `${words[below(words.length)]}\n`;
const text = (lines) => (below(4) ? lines.join("") : lines.join("").slice(0, -1));

test("a patch of git's gives back the name and the text before it", (t) => {
  const dir = mkdtempSync(join(tmpdir(), "covey-"));
  t.after(() => rmSync(dir, { recursive: true }));
  const git = (...args) => spawnSync("git", args, { cwd: dir, encoding: "utf8", env: { PATH: process.env.PATH } }).stdout;
  const cases = new Map(Array.from({ length: 200 }, (_, i) => {
    const lines = Array.from({ length: below(40) }, line);
    const edited = lines.flatMap((kept) => (below(12) ? [kept] : Array.from({ length: below(3) }, line)));
    return [i + ["", " b", "é", '\t"\\'][i % 4], [text(lines), text(edited)]];
  }));
  git("init");
  for (const [name, [before]] of cases) writeFileSync(join(dir, name), before);
  git("add", ".");
  for (const [name, [, after]] of cases) writeFileSync(join(dir, name), after);

  const files = parsePatch(git("diff"));
  assert.equal(files.length, [...cases.values()].filter(([before, after]) => before !== after).length);
  for (const file of files) {
    const [before, after] = cases.get(file.path);
    assert.equal(textBefore(file, after), before);
    if (after) assert.equal(textBefore(file, "something else\n"), undefined);
  }
});
