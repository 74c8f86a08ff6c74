// The common part of Bun's `$`, for Node. Interpolated values are arguments, never code.
import { spawn } from "node:child_process"

type Output = { stdout: Buffer; stderr: Buffer; exitCode: number; text(): string; json(): unknown }

const quote = (value: unknown) => `'${String(value).replaceAll("'", `'\\''`)}'`

// script joins a template, minding whether each value stands inside the template's own quotes.
function script(parts: readonly string[], values: unknown[]) {
  let open = ""
  return parts.reduce((text, part, i) => {
    for (let at = 0; at < part.length; at++) {
      if (part[at] === "\\" && open !== "'") at++
      else if (part[at] === open) open = ""
      else if (!open && `'"`.includes(part[at])) open = part[at]
    }
    if (i === values.length) return text + part
    const value: any = values[i]
    if (typeof value?.raw === "string") return text + part + value.raw
    const words = [value].flat()
    return text + part + (open ? open + quote(words.join(" ")) + open : words.map(quote).join(" "))
  }, "")
}

class Command implements PromiseLike<Output> {
  private options: { cwd?: string; env?: NodeJS.ProcessEnv } = {}
  private throwing = true
  private started?: Promise<Output>

  constructor(private readonly script: string) {}

  cwd(cwd: string) {
    this.options.cwd = cwd
    return this
  }
  env(env: NodeJS.ProcessEnv) {
    this.options.env = env
    return this
  }
  throws(throwing: boolean) {
    this.throwing = throwing
    return this
  }
  nothrow = () => this.throws(false)
  quiet = () => this
  text = async () => (await this).text()
  json = async () => (await this).json()
  async *lines() {
    yield* (await this.text()).split("\n")
  }

  then: Promise<Output>["then"] = (done, failed) => this.run().then(done, failed)
  catch: Promise<Output>["catch"] = (failed) => this.run().catch(failed)
  finally: Promise<Output>["finally"] = (ended) => this.run().finally(ended)

  private run() {
    return (this.started ??= new Promise<Output>((resolve, reject) => {
      const child = spawn("/bin/sh", ["-c", this.script], { ...this.options, stdio: ["ignore", "pipe", "pipe"] })
      const out: Buffer[] = []
      const err: Buffer[] = []
      child.stdout.on("data", (chunk) => out.push(chunk))
      child.stderr.on("data", (chunk) => err.push(chunk))
      child.on("error", reject).on("close", (code) => {
        const stdout = Buffer.concat(out)
        const output = { stdout, stderr: Buffer.concat(err), exitCode: code ?? 1, text: () => `${stdout}`, json: () => JSON.parse(`${stdout}`) }
        if (output.exitCode === 0 || !this.throwing) resolve(output)
        else reject(Object.assign(new Error(`Failed with exit code ${output.exitCode}: ${output.stderr}`), output))
      })
    }))
  }
}

export const $ = (parts: TemplateStringsArray, ...values: unknown[]) => new Command(script(parts.raw, values))
