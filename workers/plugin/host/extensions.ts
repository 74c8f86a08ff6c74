import { pathToFileURL } from "node:url"
import { $ } from "./shell.ts"

export type Place = { directory: string; worktree: string }
export type Module = { name: string; bundle: string; stem?: string; options?: unknown }
export type Call = Place & { tool: string; args: unknown; sessionID: string; messageID: string; agent: string }

type Zod = {
  object(shape: object): { parse(value: unknown): unknown }
  toJSONSchema(schema: object, options: object): Record<string, unknown>
  prettifyError(error: unknown): string
}
type Bundle = { exported: Record<string, any>; zod(): Promise<Zod> }
type Definition = { description?: string; args?: Record<string, object>; execute(args: unknown, context: object): unknown }
type Tool = { definition: Definition; schema: object; parse(args: unknown): unknown }

export const reason = (error: unknown) => (error instanceof Error ? error.message : String(error)) || "it failed"

// Bundles call this in place of Bun.$.
const shell = (globalThis as { Bun?: { $: unknown } }).Bun?.$ ?? $
Object.assign(globalThis, { coveyShell: shell })

// client stands where OpenCode's API client does. Logs and toasts are accepted; all else rejects.
function client(path: string): unknown {
  return new Proxy(() => {}, {
    get: (_, name) => (typeof name === "string" && name !== "then" ? client(`${path}.${name}`) : undefined),
    async apply() {
      if (path === "client.app.log" || path === "client.tui.showToast") return { data: true }
      throw new Error(`${path} is OpenCode's API, which Covey does not serve`)
    },
  })
}

export class Extensions {
  private plugins: { name: string; hooks: Record<string, any> }[] = []
  private tools = new Map<string, Tool>()

  // load goes on past a module that fails, and reports it.
  async load(place: Place, modules: Module[]) {
    process.chdir(place.directory)
    const failures: Record<string, string> = {}
    for (const module of modules) {
      try {
        const bundle: Bundle = await import(pathToFileURL(module.bundle).href)
        await (module.stem ? this.loadTools(bundle, module.stem) : this.loadPlugins(bundle, module, place))
      } catch (error) {
        failures[module.name] = reason(error)
      }
    }
    const hooks: Record<string, string[]> = {}
    for (const plugin of this.plugins) (hooks[plugin.name] ??= []).push(...Object.keys(plugin.hooks))
    const tools = [...this.tools].map(([name, { definition, schema }]) => ({ name, description: String(definition.description ?? ""), schema }))
    return { failures, hooks, tools }
  }

  private async loadTools(bundle: Bundle, stem: string) {
    for (const [name, definition] of Object.entries(bundle.exported)) {
      if (typeof definition?.execute === "function") await this.define(name === "default" ? stem : `${stem}_${name}`, definition, bundle)
    }
  }

  private async loadPlugins(bundle: Bundle, module: Module, { directory, worktree }: Place) {
    const server = bundle.exported.default?.server
    const starters = new Set(server ? [server] : Object.values(bundle.exported).filter((value) => typeof value === "function"))
    if (starters.size === 0) throw new Error("it exports no plugin function")
    for (const start of starters) {
      const input = { directory, worktree, project: { id: worktree, worktree }, client: client("client"), $: shell }
      const hooks = (await start(input, module.options)) ?? {}
      this.plugins.push({ name: module.name, hooks })
      for (const [name, definition] of Object.entries<Definition>(hooks.tool ?? {})) await this.define(name, definition, bundle)
    }
  }

  private async define(name: string, definition: Definition, bundle: Bundle) {
    const args = definition.args ?? {}
    if (Object.values(args).some((arg) => "_def" in arg && !("_zod" in arg))) throw new Error(`the arguments of ${name} need Zod 4`)
    if (!Object.values(args).some((arg) => "_zod" in arg)) {
      this.tools.set(name, { definition, schema: { type: "object", properties: args, required: Object.keys(args) }, parse: (given) => given })
      return
    }
    const zod = await bundle.zod()
    const object = zod.object(args)
    const { $schema, ...schema } = zod.toJSONSchema(object, { io: "input", unrepresentable: "any" })
    const parse = (given: unknown) => {
      try {
        return object.parse(given)
      } catch (error) {
        throw new Error(`the arguments are not valid: ${zod.prettifyError(error)}`)
      }
    }
    this.tools.set(name, { definition, schema, parse })
  }

  async call({ tool: name, args, ...context }: Call, services: object) {
    const tool = this.tools.get(name)
    if (!tool) throw new Error(`the tool ${name} is no longer defined`)
    const result: any = await tool.definition.execute(tool.parse(args), { ...context, ...services })
    if (typeof result?.output === "string") return { output: result.output, attachments: result.attachments }
    return { output: typeof result === "string" ? result : (JSON.stringify(result) ?? "") }
  }

  // hook returns the output only if a plugin changed it.
  async hook(name: string, input: unknown, output: unknown) {
    const before = JSON.stringify(output)
    for (const plugin of this.plugins) {
      try {
        await plugin.hooks[name]?.(input, output)
      } catch (error) {
        if (name !== "event" && name !== "dispose") throw new Error(`${reason(error)} (from the plugin ${plugin.name})`)
      }
    }
    return JSON.stringify(output) === before ? undefined : output
  }
}
