import { allow, type Ask, AskKind, type Decision, lasting, type Question, refuse, Verdict } from "@covey/sdk";
import { commands, StatusBarAlignment, ThemeColor, window } from "vscode";
import { sessionsHere, withCovey } from "./daemon";

const every = 2000;

const waiting = () => withCovey(async (covey) => {
  const jobs = await sessionsHere(covey, true);
  return (await Promise.all(jobs.map(({ id }) => covey.api.listAsks({ sessionId: id })))).flatMap(({ asks }) => asks);
});

/** Shows in the status bar, and by a notification, when an agent waits for its user. */
export class Asks {
  private readonly status = window.createStatusBarItem(StatusBarAlignment.Left);
  private announced = new Set<string>();
  private timer?: NodeJS.Timeout;

  constructor() {
    this.count(0);
    this.status.show();
  }

  /** Watching begins with the first command and ends with the daemon, so the editor never starts one unasked. */
  watch() {
    this.timer ??= setTimeout(() => this.poll(), every);
  }

  private async poll() {
    const asks = await waiting().catch(() => undefined);
    this.timer = undefined;
    this.count(asks?.length ?? 0);
    if (!asks) return;
    // A notification makes links of its text, so it has none of the model's.
    if (asks.some(({ id }) => !this.announced.has(id))) {
      void window.showWarningMessage("Covey is waiting for your answer.", "Answer").then((chosen) => chosen && commands.executeCommand("covey.answer"));
    }
    this.announced = new Set(asks.map(({ id }) => id));
    this.watch();
  }

  private count(asks: number) {
    this.status.text = asks ? `$(bell) Covey: ${asks} waiting` : "Covey";
    this.status.command = asks ? "covey.answer" : "covey.open";
    this.status.backgroundColor = asks ? new ThemeColor("statusBarItem.warningBackground") : undefined;
  }

  async answerFirst() {
    const [ask] = await waiting();
    if (!ask) return void window.showInformationMessage("Covey is waiting for nothing.");
    const decision = await (ask.questions.length ? question(ask) : approval(ask));
    if (decision) await withCovey(async (covey) => covey.answer(ask, decision, (await covey.api.getSession({ sessionId: ask.sessionId })).session?.directory));
  }

  dispose() {
    clearTimeout(this.timer);
    this.status.dispose();
  }
}

async function approval(ask: Ask): Promise<Decision | undefined> {
  const patterns = lasting(ask);
  const choices: Record<string, Decision> = {
    "Allow Once": allow,
    ...(patterns.length ? { "For This Session": { verdict: Verdict.SESSION }, Always: { verdict: Verdict.ALWAYS } } : {}),
    Refuse: refuse(),
  };
  const title = ask.kind === AskKind.WAY_OUT ? `OUTSIDE THE SANDBOX: ${ask.title}` : ask.title;
  const detail = ask.detail + (patterns.length ? `\n\nA lasting approval covers: ${patterns.join(", ")}` : "");
  return choices[(await window.showWarningMessage(title, { modal: true, detail }, ...Object.keys(choices))) ?? ""];
}

async function question(ask: Ask): Promise<Decision | undefined> {
  const selections: string[][] = [];
  for (const each of ask.questions) {
    const values = await pick(each);
    if (!values?.length) return undefined;
    selections.push(values);
  }
  return { ...allow, selections };
}

async function pick({ question, options, multiple }: Question): Promise<string[] | undefined> {
  const own = { label: "Type an answer…", description: "" };
  const items = [...options.map(({ label, description }) => ({ label, description })), own];
  const picked = [(await window.showQuickPick(items, { title: question, canPickMany: multiple, ignoreFocusOut: true })) ?? []].flat();
  const labels = picked.filter((item) => item !== own).map(({ label }) => label);
  if (!picked.includes(own)) return labels;
  const words = await window.showInputBox({ title: question, ignoreFocusOut: true });
  return words ? [...labels, words] : undefined;
}
