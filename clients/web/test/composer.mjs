// Commands, mentions and their completion.
import assert from "node:assert/strict";
import { browse, button, covey, look, say, shows } from "./browser.mjs";

await browse(async (open) => {
  const page = await open(covey("web", "--no-open"));
  const message = page.getByLabel("Message");
  const option = (name) => page.getByRole("listbox").getByRole("option", { name });
  const answered = async (text) => {
    await shows(page, text);
    await page.getByRole("status").getByText("Done").waitFor();
  };

  await say(page, "/nope");
  await shows(page, "there is no command /nope");
  await message.fill("/");
  await option("/review").waitFor();
  await look(page, "commands");
  await message.fill("/aud");
  await option("/review").waitFor({ state: "detached" });
  await option("Audit a module").waitFor();
  await page.keyboard.press("Tab");
  await page.keyboard.type("cart");
  assert.equal(await message.inputValue(), "/audit cart");
  await page.keyboard.press("Enter");
  await answered("finished-command.");

  await message.fill("See @");
  await option("@explore").waitFor();
  await look(page, "mentions");
  await page.keyboard.press("Escape");
  await page.getByRole("listbox").waitFor({ state: "detached" });
  await page.keyboard.type("todo");
  await option('@"docs/to do.md"').click();
  await page.keyboard.press("Backspace");
  await page.keyboard.type("#L2-3 and @gone.txt, @a.env and @b.env [[job:mention]]");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog", { name: "Send a.env" }).waitFor();
  await look(page, "guard");
  await button(page, "Attach it").click();
  await page.getByRole("dialog", { name: "Send b.env" }).getByRole("button", { name: "Send without it" }).click();
  await answered("finished-mention.");
  for (const text of ["docs/to do.md#L2-3", "nothing attached for gone.txt"]) await shows(page, text);

  await say(page, "!touch by-hand");
  await page.locator(".tool.good", { hasText: "touch by-hand" }).waitFor();
  await page.getByRole("status").getByText("Done").waitFor();
  await say(page, "/compact");
  await shows(page, "The conversation was summarised");
});
