// One job from its prompt to its undo, as a user goes through it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { browse, button, covey, look, saved, say, shows, tab } from "./browser.mjs";

const markup = "<img src=x onerror=alert(1)>";
const cart = () => readFileSync("cart.js", "utf8");

await browse(async (open) => {
  const page = await open(covey("web", "--no-open"));
  await page.getByLabel("Model").waitFor();
  assert.doesNotMatch(page.url(), /token/);
  await look(page, "home");

  await page.locator("[type=file]").setInputFiles({ name: "report.txt", mimeType: "text/plain", buffer: Buffer.from("totals are off by a cent") });
  await say(page, "Fix the rounding in the cart, and review each module. [[job:root]]");
  await page.getByRole("radio", { name: "Half up" }).check();
  await look(page, "question");
  await button(page, "Answer").click();
  await button(page, "Allow once").waitFor();
  await page.locator("summary", { hasText: "edit" }).click();
  await look(page, "ask");
  await page.setViewportSize({ width: 390, height: 800 });
  await button(page, "Allow once").click();
  await page.setViewportSize({ width: 1280, height: 800 });
  await shows(page, "All three modules");
  await page.getByRole("status").getByText("Done").waitFor();
  await shows(page, markup);
  assert.equal(await page.locator("main img, main script, main a[href^=javascript]").count(), 0);
  await look(page, "chat");

  await tab(page, "Agents");
  await shows(page, "3 done");
  assert.equal(await page.locator(".track span").count(), 4);
  await look(page, "agents");
  await page.getByRole("link", { name: "stock" }).click();
  await shows(page, "finished-stock.");
  await page.goBack();

  await tab(page, "Changes");
  await page.getByRole("button", { name: "cart.js" }).click();
  await page.locator(".line.added", { hasText: "Math.round" }).waitFor();
  await shows(page, `${markup} é.txt`);
  await look(page, "changes");
  execFileSync("git", ["apply", "--reverse", "--check", await (await saved(page, "Download patch")).path()]);

  await tab(page, "Replay");
  await button(page, "Next").click();
  await page.locator(".bubble").waitFor();
  assert.equal(await page.locator(".tool").count(), 0);
  await button(page, "Next").click();
  await page.locator(".tool.busy").first().waitFor();
  await look(page, "replay");

  const file = `${process.env.HOME}/export.html`;
  await (await saved(page, "Export as HTML")).saveAs(file);
  const exported = await open(pathToFileURL(file).href);
  for (const text of ["All three modules", "finished-stock.", markup]) await exported.getByText(text).last().waitFor({ state: "attached" });
  assert.equal(await exported.locator("script, img").count(), 0);
  await look(exported, "export");
  await exported.close();

  await button(page, "Share").click();
  await button(page, "Create link").click();
  const guest = await open(await page.getByLabel("Link").inputValue());
  await look(page, "share");
  await shows(guest, "All three modules");
  assert.equal(await guest.locator("textarea, aside, [aria-label=Share]").count(), 0);
  await tab(guest, "Changes");
  await shows(guest, "cart.js");
  await button(page, "Revoke").click();
  await shows(guest, "has been revoked");
  await guest.close();
  await page.keyboard.press("Escape");

  await tab(page, "Changes");
  await button(page, "Undo last turn").click();
  await shows(page, "No changes");
  assert.ok(!cart().includes("Math.round") && !existsSync("stock.md"));
  await button(page, "Redo").click();
  await page.getByRole("button", { name: "cart.js" }).waitFor();
  assert.ok(cart().includes("Math.round") && existsSync("stock.md"));

  const sessions = page.getByRole("navigation", { name: "Sessions" });
  await page.keyboard.press("/");
  await page.keyboard.type("nothing like it");
  await sessions.getByText("No title matches.").waitFor();
  await page.getByLabel("Search sessions").fill("ROUNDING");
  await sessions.locator("a:not(.passage)").waitFor();
  await page.getByLabel("Search sessions").fill("reviewed");
  await sessions.locator(".passage").first().waitFor();

  await page.getByRole("link", { name: "Usage" }).click();
  await shows(page, "scripted/model");
  await look(page, "usage");
});
