// `covey desktop` opens a real window on a display of its own, and the window shows notifications.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { button, covey, flags, shots, shows } from "./browser.mjs";

const [wrapper, profile] = [`${process.env.HOME}/browser`, `${process.env.HOME}/profile`];
const own = ["--no-sandbox", "--test-type", "--remote-debugging-port=0", `--user-data-dir=${profile}`, "--password-store=basic", "--window-position=0,0", "--window-size=1280,800"];
writeFileSync(wrapper, `#!/bin/sh\nexec chromium ${[...flags, ...own].map((flag) => `'${flag}'`).join(" ")} "$@"\n`, { mode: 0o755 });
const display = spawn("Xvfb", ["-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x800x24"], { stdio: ["ignore", "pipe", "ignore"] });
const picture = (name) => shots && sleep(1000).then(() => execFileSync("import", ["-window", "root", `${shots}/${name}.png`]));

async function until(what, find) {
  for (const end = Date.now() + 90_000; Date.now() < end; await sleep(100)) {
    const found = await find();
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${what}`);
}

let browser;
try {
  process.env.DISPLAY = `:${String(await once(display.stdout, "data")).trim()}`;
  process.env.DBUS_SESSION_BUS_ADDRESS = "disabled:"; // So Chromium draws the notifications itself.
  covey("desktop", "--browser", wrapper);
  const portFile = `${profile}/DevToolsActivePort`;
  const port = await until("the browser", () => existsSync(portFile) && /^(\d+)\n/.exec(readFileSync(portFile, "utf8"))?.[1]);
  browser = await chromium.connectOverCDP(`http://127.0.0.1:${port}`);
  const [context] = browser.contexts();
  context.setDefaultTimeout(90_000);
  const page = await until("the window", () => context.pages().find((each) => each.url().startsWith("http://127.0.0.1")));
  await button(page, "Turn on notifications").waitFor();
  assert.ok(await page.evaluate(() => matchMedia("(display-mode: standalone)").matches));
  await picture("desktop");

  await context.grantPermissions(["notifications"]);
  await button(page, "Turn on notifications").click();
  await button(page, "Turn on notifications").waitFor({ state: "detached" });
  await page.evaluate(() => {
    document.hasFocus = () => false; // Playwright keeps every page in focus.
    window.shown = [];
    window.Notification = class extends Notification {
      constructor(...args) {
        super(...args);
        this.addEventListener("show", () => shown.push(this));
      }
    };
  });
  const notified = (title, n) => until(title, () => page.evaluate(([title, n]) => shown.filter((each) => each.title === title)[n]?.body, [title, n]));

  covey("run", "--detach", "Tidy up [[job:root]]");
  assert.match(await notified("Covey needs you", 0), /touch/);
  await picture("desktop-notification");
  await page.evaluate(() => shown[0].dispatchEvent(new Event("click")));
  await shows(page, "Allow once");
  covey("answer", "once");
  await notified("Done", 0);
  covey("run", "--continue", "A turn that ends between two looks [[job:brief]]");
  await notified("Done", 1);
} finally {
  await (await browser?.newBrowserCDPSession())?.send("Browser.close").catch(() => {});
  display.kill(); // A browser that is left ends with its display.
}
