// A reply that is too long for Markdown, after more conflicts than the Changes page lists.
import assert from "node:assert/strict";
import { browse, button, covey, shows, tab } from "./browser.mjs";

await browse(async (open) => {
  const page = await open(covey("web", "--no-open"));
  await page.getByRole("navigation", { name: "Sessions" }).getByRole("link").click();
  await shows(page, "**stays as typed**");
  await tab(page, "Changes");
  await shows(page, "There may be more");
  assert.equal(await button(page, "Try again").count(), 20);
});
