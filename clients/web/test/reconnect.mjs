// The page catches up after its connection is cut, and after the daemon is replaced.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { browse, button, covey, look, say, shows } from "./browser.mjs";

const address = covey("web", "--no-open");
const { host, port } = new URL(address);
let cut = false;
const proxy = createServer((asked, answer) => {
  if (cut || asked.headers.host !== host) return asked.destroy();
  const { method, headers } = asked;
  const onward = request({ host: "127.0.0.1", port, path: new URL(asked.url).pathname, method, headers }, (got) => {
    got.on("error", () => answer.destroy()).pipe(answer.writeHead(got.statusCode, got.headers));
  });
  answer.on("close", () => onward.destroy());
  asked.pipe(onward.on("error", () => answer.destroy()));
}).listen(0, "127.0.0.1").unref();
await once(proxy, "listening");

await browse(async (open) => {
  const page = await open(address, { proxy: { server: `http://127.0.0.1:${proxy.address().port}` } });
  await say(page, "Do [[job:first]]");
  await button(page, "Allow once").waitFor();
  cut = true;
  proxy.closeAllConnections();
  await shows(page, "Reconnecting");
  covey("answer", "once");
  covey("resume");
  cut = false;
  await shows(page, "finished-first.");
  assert.deepEqual(await page.locator(".markdown").allInnerTexts(), ["Before the cut.", "finished-first."]);
  assert.equal(await page.getByText("Reconnecting").count(), 0);

  await say(page, "Do [[job:second]]");
  await button(page, "Allow once").waitFor();
  covey("stop");
  const renewed = covey("web", "--no-open");
  await shows(page, "in a terminal");
  await look(page, "locked");
  const other = await page.context().newPage();
  await other.goto(renewed);
  await other.getByLabel("Message").waitFor();
  await other.close();
  await button(page, "Allow once").click();
  await shows(page, "finished-second.");
});
