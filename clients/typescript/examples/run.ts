// Runs its argument as a job in the working folder, allows what it asks, and prints its diff.
import { allow, AskKind, refuse } from "@covey/sdk";
import { local } from "@covey/sdk/local";

const covey = await local();
const { answer, diff } = await covey.run(process.argv.slice(2).join(" "), {
  onText: (text) => process.stderr.write(text),
  onAsk: (ask) => (ask.kind === AskKind.PERMISSION ? allow : refuse("nobody is here")),
});
console.log(answer);
process.stdout.write(diff);
