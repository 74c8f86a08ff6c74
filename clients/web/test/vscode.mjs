// Drives the packaged extension in code-server.
import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { browse, button, covey } from "./browser.mjs";

const data = `${process.env.HOME}/code`;
const place = ["--user-data-dir", data, "--extensions-dir", `${data}/extensions`];
// No marketplace, updates or telemetry: the editor talks to nothing but this machine.
const env = { ...process.env, EXTENSIONS_GALLERY: "{}" };
const settings = {
  "covey.path": execFileSync("sh", ["-c", "command -v covey"], { encoding: "utf8" }).trim(),
  "remote.autoForwardPorts": false, "telemetry.telemetryLevel": "off", "chat.disableAIFeatures": true,
  "workbench.startupEditor": "none", "terminal.integrated.gpuAcceleration": "off", "git.enabled": false,
};
for (const scope of ["User", "Machine"]) {
  mkdirSync(`${data}/${scope}`, { recursive: true });
  writeFileSync(`${data}/${scope}/settings.json`, JSON.stringify(settings));
}
execFileSync("code-server", [...place, "--install-extension", process.argv[2]], { env });
const flags = ["--auth=none", "--bind-addr=127.0.0.1:0", "--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"];
const server = spawn("code-server", [...place, ...flags], { env, detached: true, stdio: ["ignore", "pipe", "ignore"] });

try {
  let address;
  for await (const line of createInterface(server.stdout)) if ((address = /http:\/\/127\.0\.0\.1:\d+/.exec(line)?.[0])) break;
  server.stdout.resume();
  await browse(async (open) => {
    const page = await open(`${address}/?folder=${process.cwd()}`, { viewport: { width: 1920, height: 900 } });
    async function pick(text, label) {
      await page.locator(".quick-input-box input").fill(text);
      await page.locator(".quick-input-list").getByText(label).first().click();
    }
    async function command(title) {
      await page.keyboard.press("F1");
      await pick(`>Covey: ${title}`, `Covey: ${title}`);
    }
    await page.locator(".statusbar").getByText("Covey").waitFor();
    await page.getByRole("treeitem", { name: "cart.txt" }).click();
    await page.locator(".view-line", { hasText: "two" }).click();
    for (const key of ["Home", "Shift+ArrowDown", "Shift+ArrowDown"]) await page.keyboard.press(key);
    await command("Send Selection");
    await page.locator(".xterm-rows", { hasText: "@cart.txt#L2-3" }).waitFor();

    await page.locator(".statusbar").getByText("1 waiting").click();
    await button(page, "Allow Once").click();
    await page.locator(".statusbar").getByText("1 waiting").waitFor({ state: "detached" });
    covey("resume");

    await command("Show a Session's Changes");
    await pick("ses", "ses");
    await page.locator(".editor.original .view-line", { hasText: /two/ }).waitFor({ state: "attached" });
    await page.locator(".editor.modified .view-line", { hasText: /TWO/ }).waitFor();
    if (process.env.COVEY_SCREENSHOTS) await page.screenshot({ path: `${process.env.COVEY_SCREENSHOTS}/vscode.png` });
  }, { ours: false });
} finally {
  process.kill(-server.pid);
}
