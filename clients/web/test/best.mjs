// The try that a best did not pick takes the place of the one that it did.
import { browse, button, covey, shows, tab } from "./browser.mjs";

await browse(async (open) => {
  const page = await open(covey("web", "--no-open"));
  await page.getByRole("navigation", { name: "Sessions" }).getByRole("link").click();
  await tab(page, "Changes");
  await button(page, "Undo last turn").click();
  await shows(page, "is not in the checkout: 1 file");
  await button(page, "Apply").click();
  await shows(page, "is in the checkout");
});
