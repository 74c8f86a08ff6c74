// A member signs in to a real cluster, runs a job from a git URL, follows it up and pushes the result.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { browse, button, look, saved, say, shows, tab } from "./browser.mjs";

const [address, repository] = process.argv.slice(2);

await browse(async (open) => {
  const page = await open(address);
  await button(page, "Sign in with SSO").click();
  await page.getByLabel("Repository").fill(`${new URL(repository).origin}/unlisted`);
  await say(page, "Fix the price. [[job:console]]");
  await shows(page, "an admin has not listed");
  await page.getByLabel("Repository").fill(repository);
  await page.getByLabel("Ref", { exact: true }).fill("release");
  await page.getByLabel("Model").waitFor();
  await look(page, "cluster-home");
  await button(page, "Send").click();
  await button(page, "Allow once").waitFor();

  const session = page.url();
  await page.getByRole("link", { name: "Admin" }).click();
  await page.getByRole("row", { name: /^127\.0\.0\.1:\d+ [1-9]/ }).first().waitFor();
  await look(page, "hosts");
  await page.goto(session);
  await button(page, "Allow once").click();
  await shows(page, "finished-console.");
  await page.getByRole("status").getByText("Done").waitFor();
  await say(page, "And add a note. [[job:console-again]]");
  await shows(page, "finished-console-again.");

  await tab(page, "Changes");
  await page.getByRole("button", { name: "note" }).waitFor();
  assert.match(readFileSync(await (await saved(page, "Download patch")).path(), "utf8"), /^\+release, fixed$/m);
  await button(page, "Apply…").click();
  await page.getByLabel("Branch").fill("release");
  await button(page, "Push").click();
  await shows(page, "has a branch release already");
  await page.getByLabel("Branch").fill("from-console");
  await button(page, "Push").click();
  await shows(page, "as from-console");
  await look(page, "push");
  console.log(await page.locator(".command").innerText());
});
