// The program that holds a project's plugins and custom tools. Covey writes requests to its stdin
// and reads replies from descriptor 3, one JSON object a line, so plugins may print what they like.
import { writeSync } from "node:fs"
import { createInterface } from "node:readline"
import { type Call, Extensions, type Module, type Place, reason } from "./extensions.ts"

type Request = { id: number } & (
  | { load: Place & { modules: Module[] } }
  | { hook: { name: string; input: unknown; output: unknown } }
  | { call: Call }
  | { abort: true }
  | { refusal: string } // the answer to an ask; empty if it is allowed
)

function send(message: object) {
  const line = Buffer.from(JSON.stringify(message) + "\n")
  for (let sent = 0; sent < line.length; ) sent += writeSync(3, line, sent)
}

const extensions = new Extensions()
const running = new Map<number, AbortController>()
const asking = new Map<number, ((refusal: string) => void)[]>()

async function call(id: number, request: Call) {
  const controller = new AbortController()
  const waiting: ((refusal: string) => void)[] = []
  running.set(id, controller)
  asking.set(id, waiting)
  const ask = ({ permission, patterns }: { permission: string; patterns: string[] }) =>
    new Promise<void>((allow, refuse) => {
      waiting.push((refusal) => (refusal ? refuse(new Error(refusal)) : allow()))
      send({ id, ask: { permission, patterns } })
    })
  try {
    return await extensions.call(request, { abort: controller.signal, ask, metadata() {} })
  } finally {
    running.delete(id)
    asking.delete(id)
  }
}

async function serve(request: Request) {
  const { id } = request
  if ("abort" in request) return running.get(id)?.abort()
  if ("refusal" in request) return asking.get(id)?.shift()?.(request.refusal)
  try {
    if ("load" in request) send({ id, result: await extensions.load(request.load, request.load.modules) })
    else if ("call" in request) send({ id, result: await call(id, request.call) })
    else send({ id, result: await extensions.hook(request.hook.name, request.hook.input, request.hook.output) })
  } catch (error) {
    send({ id, error: reason(error) })
  }
}

// One plugin's stray promise must not take the others with it.
process.on("unhandledRejection", (error) => console.error(error))

const leave = () => extensions.hook("dispose", undefined, undefined).finally(() => process.exit())
process.on("SIGTERM", () => process.stdin.destroy())
process.stdin.once("close", leave)
createInterface({ input: process.stdin }).on("line", (line) => void serve(JSON.parse(line)))
