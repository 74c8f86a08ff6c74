import { relative } from "node:path";
import { ConnectError } from "@covey/sdk";
import { commands, type ExtensionContext, type Terminal, ViewColumn, window, workspace } from "vscode";
import { Asks } from "./asks";
import { Changes } from "./changes";
import { folder, program } from "./daemon";

let terminal: Terminal | undefined;

function open(): Terminal {
  if (!terminal || terminal.exitStatus) {
    terminal = window.createTerminal({ name: "Covey", shellPath: program(), cwd: folder(), location: { viewColumn: ViewColumn.Beside }, isTransient: true });
  }
  terminal.show();
  return terminal;
}

async function sendSelection() {
  const editor = window.activeTextEditor;
  if (editor?.document.uri.scheme !== "file") throw new Error("open a saved file first");
  const { start, end, isEmpty } = editor.selection;
  // A selection that ends at the start of a line does not include that line.
  const [first, last] = [start.line + 1, end.character === 0 ? end.line : end.line + 1];
  const path = relative(folder(), editor.document.uri.fsPath);
  if (/[\p{Cc}"]/u.test(path)) throw new Error("the file's name has a quote or a control character");
  const lines = isEmpty ? "" : first === last ? `#L${first}` : `#L${first}-${last}`;
  await editor.document.save();
  open().sendText(`@${/[\s#]/.test(path) ? `"${path}"` : path}${lines} `, false);
}

export function activate({ subscriptions }: ExtensionContext) {
  const [asks, changes] = [new Asks(), new Changes()];
  const actions = { open, sendSelection, showChanges: () => changes.show(), answer: () => asks.answerFirst() };
  subscriptions.push(asks, workspace.registerTextDocumentContentProvider(Changes.scheme, changes));
  for (const [name, action] of Object.entries(actions)) {
    subscriptions.push(commands.registerCommand(`covey.${name}`, async () => {
      try {
        await action();
      } catch (error) {
        void window.showErrorMessage(`Covey: ${ConnectError.from(error).rawMessage}`);
      }
      asks.watch();
    }));
  }
}
