// A subagent's work that did not merge is applied once the conflict is out of the way.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { browse, button, covey, look, shows, tab } from "./browser.mjs";

await browse(async (open) => {
  const page = await open(covey("web", "--no-open"));
  await page.getByRole("navigation", { name: "Sessions" }).getByRole("link").click();
  await tab(page, "Changes");
  await shows(page, "conflicts with the checkout");
  await look(page, "conflict");
  await button(page, "Try again").click();
  await page.locator("button:enabled", { hasText: "Try again" }).waitFor();
  assert.ok(!existsSync("second.txt"));

  await button(page, "Undo last turn").click();
  await shows(page, "is not in the checkout: 2 files");
  await page.locator(".unapplied").getByRole("link", { name: "second" }).click();
  await page.getByRole("button", { name: "second.txt" }).waitFor();
  await button(page, "Apply").waitFor();
  await look(page, "apply");
  assert.ok(!existsSync("second.txt"));
  await button(page, "Apply").click();
  await shows(page, "This work is in the checkout");
  assert.equal(readFileSync("price.txt", "utf8"), "second\n");
});
