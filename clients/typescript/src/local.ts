import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Covey } from "./client.js";

/** Connects to this machine's daemon, starting it if need be. Jobs get this process's environment. */
export async function local({ directory = ".", command = "covey" } = {}): Promise<Covey> {
  const { stdout } = await promisify(execFile)(command, ["web", "--no-open", `--dir=${directory}`]);
  const address = new URL(stdout.trim());
  const token = new URLSearchParams(address.hash.slice(1)).get("token");
  if (!token) throw new Error(`COVEY_SERVER names ${address.origin}: use new Covey({ url, token }) for a cluster`);
  return new Covey({ url: address.origin, token });
}
