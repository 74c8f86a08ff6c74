// Signs in to a cluster's gateway, by its issuer and by a token, and uses the admin's page.
import assert from "node:assert/strict";
import { browse, button, look, shows } from "./browser.mjs";

const [address, title, adminToken] = process.argv.slice(2);
const options = { ignoreHTTPSErrors: true };

await browse(async (open) => {
  const page = await open(address, options);
  await button(page, "Sign in with SSO").waitFor();
  await look(page, "signin");
  await button(page, "Sign in with SSO").click();
  await button(page, "Sign out user:dev@example.com").click();
  await page.getByLabel("API token").fill(adminToken);
  await button(page, "Continue").click();
  await page.getByRole("link", { name: "Admin" }).click();
  await page.getByLabel("Token name").fill("wallboard");
  await button(page, "Create token").click();
  const secret = await page.getByLabel("Secret").inputValue();
  for (const text of ["Open jobs", "No host holds", "Prompt", "the latest 10"]) await shows(page, text);
  assert.ok(await page.locator(".audit .entry").count() < 200);
  await button(page, "Revoke wallboard").waitFor();
  await look(page, "admin");

  const viewer = await open(address, options);
  await viewer.getByLabel("API token").fill(secret);
  await button(viewer, "Continue").click();
  await viewer.getByRole("main").getByRole("link", { name: title }).click();
  await viewer.locator(".bubble").waitFor();
  assert.equal(await viewer.locator("textarea, [aria-label=Share], [href='#/admin']").count(), 0);

  page.once("dialog", (question) => question.accept());
  await button(page, "Revoke wallboard").click();
  await shows(viewer, "Sign in to Covey");
});
