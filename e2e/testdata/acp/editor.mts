// An editor, built on the ACP project's own client. It plays the scenario that its arguments name:
//   node editor.mjs PATH_OF_COVEY SCENARIO
// The client checks every message against the protocol's schema. acp_test.go scripts the model.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import * as acp from "@agentclientprotocol/sdk";

const [covey, scenario] = process.argv.slice(2);
const cwd = process.cwd();
const job = (name: string): acp.ContentBlock => ({ type: "text", text: `Do [[job:${name}]]` });

type Update<Kind> = Extract<acp.SessionUpdate, { sessionUpdate: Kind }>;
type Chunk = "agent_message_chunk" | "agent_thought_chunk" | "user_message_chunk";

async function until(holds: () => unknown) {
  while (!holds()) await sleep(10);
}

class Editor {
  updates: acp.SessionUpdate[] = [];
  asks: acp.RequestPermissionRequest[] = [];
  // answer gives the name of the option to pick.
  answer: (ask: acp.RequestPermissionRequest) => string | Promise<string> = () => "Allow";

  private child = spawn(covey, ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
  agent = acp
    .client({ name: "editor" })
    .onNotification("session/update", ({ params }) => void this.updates.push(params.update))
    .onRequest("session/request_permission", async ({ params }) => {
      this.asks.push(params);
      const name = await this.answer(params);
      const option = params.options.find((o) => o.name === name);
      return { outcome: option ? { outcome: "selected", optionId: option.optionId } : { outcome: "cancelled" } };
    })
    .connect(acp.ndJsonStream(Writable.toWeb(this.child.stdin), Readable.toWeb(this.child.stdout) as ReadableStream<Uint8Array>)).agent;

  static async start() {
    const editor = new Editor();
    const hello = await editor.agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION });
    assert.equal(hello.protocolVersion, 1);
    assert.ok(hello.agentCapabilities?.loadSession);
    return editor;
  }

  open(mcpServers: acp.McpServer[] = []) {
    return this.agent.request("session/new", { cwd, mcpServers });
  }

  async prompt(sessionId: string, ...prompt: acp.ContentBlock[]) {
    return (await this.agent.request("session/prompt", { sessionId, prompt })).stopReason;
  }

  all<Kind extends acp.SessionUpdate["sessionUpdate"]>(kind: Kind) {
    return this.updates.filter((update): update is Update<Kind> => update.sessionUpdate === kind);
  }

  text(kind: Chunk = "agent_message_chunk") {
    return this.all(kind).map(({ content }) => (content.type === "text" ? content.text : `<${content.type}>`)).join("");
  }

  // ended returns the last update of the call whose title starts with the text.
  ended(title: string) {
    const call = this.all("tool_call").find((c) => c.title.startsWith(title));
    return this.all("tool_call_update").findLast((update) => update.toolCallId === call?.toolCallId);
  }

  async quit() {
    this.child.stdin.end();
    assert.deepEqual(await once(this.child, "exit"), [0, null]);
  }
}

const scenarios: Record<string, (editor: Editor) => Promise<void>> = {
  async turn(editor) {
    const { sessionId, modes, configOptions } = await editor.open();
    assert.deepEqual(modes?.availableModes.map((mode) => mode.id), ["build", "plan"]);
    assert.equal(configOptions?.find((option) => option.category === "model")?.currentValue, "scripted/model");
    assert.deepEqual((await editor.agent.request("session/list", { cwd })).sessions, []);
    await editor.agent.request("session/set_config_option", { sessionId, configId: "model", value: "scripted/other" });

    const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
    const stopReason = await editor.prompt(
      sessionId,
      job("work"),
      { type: "image", mimeType: "image/png", data: png },
      { type: "resource", resource: { uri: `file://${cwd}/unsaved.txt`, text: "an unsaved buffer" } },
      { type: "resource_link", name: "a b", uri: `file://${cwd}/a%20b.txt` },
    );
    const check = (editor: Editor) => {
      assert.equal(editor.text(), "One word at a time.finished-work.");
      assert.equal(editor.text("agent_thought_chunk"), "Hmm.");
      assert.deepEqual(editor.all("plan")[0].entries, [{ content: "edit", priority: "medium", status: "in_progress" }]);
      assert.deepEqual(editor.all("tool_call").map((call) => call.kind), ["think", "edit", "read"]);
      assert.deepEqual(editor.ended("edit")?.content?.[0], { type: "diff", path: `${cwd}/README.md`, oldText: "A project.\n", newText: "A product.\n" });
      assert.equal(editor.ended("read")?.status, "failed");
    };
    assert.equal(stopReason, "end_turn");
    assert.ok(editor.all("agent_message_chunk").length > 2, "the text was streamed");
    assert.ok(editor.all("usage_update")[0].used > 0);
    check(editor);

    const later = await Editor.start();
    assert.deepEqual((await later.agent.request("session/list", { cwd })).sessions.map((s) => s.sessionId), [sessionId]);
    const loaded = await later.agent.request("session/load", { sessionId, cwd, mcpServers: [] });
    assert.equal(loaded.configOptions?.find((option) => option.id === "model")?.currentValue, "scripted/other");
    assert.match(later.text("user_message_chunk"), /job:work.*<image>/);
    check(later);
    assert.equal(await later.prompt(sessionId, job("more")), "end_turn");
    await later.agent.request("session/delete", { sessionId });
    assert.deepEqual((await later.agent.request("session/list", {})).sessions, []);
    await later.quit();
  },

  async asks(editor) {
    const { sessionId } = await editor.open();
    await editor.agent.request("session/set_mode", { sessionId, modeId: "plan" });
    const answers = ["Blue", "Allow", "Refuse", "Allow in this session"];
    editor.answer = () => answers.shift() ?? "";
    assert.equal(await editor.prompt(sessionId, job("root")), "end_turn");
    assert.deepEqual(editor.all("current_mode_update").map((update) => update.currentModeId), ["plan", "build"]);
    assert.equal(editor.asks.length, 4);
    assert.match(editor.asks[3].toolCall.title ?? "", /^child: .*touch first/);
    const shown = editor.all("tool_call").map((call) => call.toolCallId);
    assert.ok(editor.asks.every((ask) => shown.includes(ask.toolCall.toolCallId)));
    assert.equal(editor.ended("task")?.status, "completed");
  },

  async cancel(editor) {
    const { sessionId } = await editor.open();
    const running = editor.prompt(sessionId, job("sleep"));
    await until(() => JSON.stringify(editor.ended("bash")?.content ?? "").includes("awake"));
    await editor.agent.notify("session/cancel", { sessionId });
    assert.equal(await running, "cancelled");
    assert.equal(editor.ended("bash")?.status, "failed");

    editor.answer = async () => (await editor.agent.notify("session/cancel", { sessionId }), "");
    assert.equal(await editor.prompt(sessionId, job("ask")), "cancelled");
    assert.equal(await editor.prompt(sessionId, job("after")), "end_turn");
  },

  async leave(editor) {
    const first = await Editor.start();
    const { sessionId } = await first.open();
    first.answer = () => new Promise(() => {});
    first.prompt(sessionId, job("ask")).catch(() => {});
    await until(() => first.asks.length);
    await first.quit();

    await editor.agent.request("session/load", { sessionId, cwd, mcpServers: [] });
    await until(() => editor.text().includes("finished-ask."));
    assert.ok(existsSync("asked"));
  },

  async extensions(editor) {
    const server: acp.McpServer = { name: "own", command: "node", args: [fileURLToPath(new URL("server.mjs", import.meta.url))], env: [{ name: "WORD", value: "from-the-editor" }] };
    const { sessionId } = await editor.open([server]);
    await until(() => editor.all("available_commands_update").length);
    assert.ok(editor.all("available_commands_update")[0].availableCommands.some((command) => command.name === "go"));
    assert.equal(await editor.prompt(sessionId, { type: "text", text: "/go command" }), "end_turn");
    assert.equal(await editor.prompt(sessionId, { type: "text", text: "/etc/hosts: " }, job("path")), "end_turn");
  },

  async mistakes(editor) {
    await assert.rejects(editor.agent.request("session/new", { cwd: "relative", mcpServers: [] }), /not the absolute path/);
    await assert.rejects(editor.prompt("ses_none", job("none")), /not open/);
    await assert.rejects(editor.agent.request("session/load", { sessionId: "ses_none", cwd, mcpServers: [] }), /ses_none/);
    const { sessionId } = await editor.open();
    await assert.rejects(editor.agent.request("session/set_mode", { sessionId, modeId: "explore" }), /no mode "explore"/);
    await assert.rejects(editor.prompt(sessionId), /empty/);
    await assert.rejects(editor.prompt(sessionId, { type: "image", mimeType: "image/png", data: "AAAA" }), /cannot attach/);
    writeFileSync("covey.json", `{"lsp": true}`);
    await assert.rejects(editor.prompt(sessionId, job("refused")), /no such luck/);
    assert.match(editor.text(), /covey trust/);
  },
};

const editor = await Editor.start();
await scenarios[scenario](editor);
await editor.quit();
