// A map job shows its progress while it runs, and each target's outcome.
import { browse, button, covey, look, shows, tab } from "./browser.mjs";

await browse(async (open) => {
  const page = await open(covey("web", "--no-open"));
  await page.getByRole("navigation", { name: "Sessions" }).getByRole("link").click();
  await tab(page, "Targets");
  await shows(page, "2 of 3 passed, 0 failed, 1 running");
  await page.getByText("merged", { exact: true }).nth(1).waitFor();
  await look(page, "targets");
  await tab(page, "Chat");
  await button(page, "Stop").click();
  await page.getByRole("status").getByText("Cancelled").waitFor();
});
