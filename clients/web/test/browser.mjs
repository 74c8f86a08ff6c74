// What the scripts share. Go tests start them in a project, with a scripted model and covey on the PATH.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

export const covey = (...args) => execFileSync("covey", args, { encoding: "utf8", stdio: "pipe" }).trim();

export const flags = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
const desktop = { width: 1280, height: 800 };
export const shots = process.env.COVEY_SCREENSHOTS;

/** Gives a script a way to open pages, each as a new visitor. It fails if a page of ours throws, breaks its policy or calls another origin. */
export async function browse(script, { ours = true } = {}) {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: flags });
  const [faults, errors] = [[], []];
  let latest;
  async function open(address, options) {
    const context = await browser.newContext({ viewport: desktop, reducedMotion: "reduce", ...options });
    context.setDefaultTimeout(90_000);
    const page = (latest = await context.newPage());
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (message) => /Content Security Policy|TrustedHTML/.test(message.text()) && faults.push(message.text()));
    page.on("console", (message) => message.type() === "error" && errors.push(`${message.text()} ${message.location().url}`));
    page.on("request", (request) => /^(data|blob|file):/.test(request.url()) || request.url().startsWith(new URL(address).origin) || faults.push(`fetched ${request.url()}`));
    await page.goto(address);
    return page;
  }
  try {
    await script(open);
    if (ours) assert.deepEqual(faults, []);
  } catch (error) {
    console.error([...faults, ...errors].join("\n"), (await latest?.locator("body").innerText())?.slice(0, 2000));
    if (shots) await latest?.screenshot({ path: `${shots}/failure.png` });
    throw error;
  } finally {
    await browser.close();
  }
}

/** Checks that a page fits a phone and names its controls. With COVEY_SCREENSHOTS, it saves a picture in each theme and on a phone. */
export async function look(page, name) {
  const save = (variant) => shots && page.screenshot({ path: `${shots}/${name}-${variant}.png` });
  await save("light");
  await page.emulateMedia({ colorScheme: "dark" });
  await save("dark");
  await page.emulateMedia({ colorScheme: "light" });
  await page.setViewportSize({ width: 390, height: 800 });
  await save("phone");
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is wider than a phone`);
  await page.setViewportSize(desktop);
  const nameless = await page.locator("button, input:not([hidden]), select, textarea").evaluateAll((controls) =>
    controls.filter((c) => !c.ariaLabel && !c.labels.length && !(c.tagName === "BUTTON" && c.textContent)).map((c) => c.outerHTML));
  assert.deepEqual(nameless, []);
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });
export const tab = (page, name) => page.getByRole("navigation", { name: "Views" }).getByRole("link", { name }).click();
export const shows = (page, text) => page.getByRole("main").getByText(text).first().waitFor();

export async function say(page, text) {
  await page.getByLabel("Message").fill(text);
  await page.keyboard.press("Enter");
}

export async function saved(page, name) {
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, name).click()]);
  return download;
}
