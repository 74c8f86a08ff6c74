// Opens a long session and a wide one, checks that little is drawn, and prints the milliseconds that each took.
import assert from "node:assert/strict";
import { browse, button, covey, shows } from "./browser.mjs";

const [long, steps, wide, children] = process.argv.slice(2);

await browse(async (open) => {
  const address = covey("web", "--no-open");
  const page = await open(address);
  async function visit(route, text) {
    await page.goto("about:blank");
    await page.goto(`${new URL(address).origin}/#/session/${route}`, { waitUntil: "commit" });
    const took = await page.waitForFunction((text) => document.querySelector(".view")?.textContent.includes(text) && performance.now(), text);
    console.log(Math.round(await took.jsonValue()));
    const drawn = await page.locator("*").count();
    assert.ok(drawn < 2000, `${route} has ${drawn} elements`);
  }
  await page.getByLabel("Message").waitFor();

  await visit(long, `Step ${steps}.`);
  await button(page, "Show earlier").dispatchEvent("click");
  await shows(page, `Step ${steps - 60}.`);
  await visit(wide, "All have reported.");
  await visit(`${wide}/agents`, `${children} done`);
  await page.getByRole("list", { name: "Agents" }).press("End");
  await shows(page, `Task ${children}`);
});
