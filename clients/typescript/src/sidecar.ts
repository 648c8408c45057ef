// The process that serves a log's folder or database to this one.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { Unavailable } from "./error.js";

export interface Address {
  url: string;
  token: string;
}

/** It exits when its stdin closes, so it cannot outlive this process, however that ends. */
export class Sidecar {
  readonly ready: Promise<Address>;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #closed: Promise<unknown>;
  alive = true;

  constructor(binary: string, location: string | undefined, timeoutMs: number, variables: NodeJS.ProcessEnv) {
    // Not a flag, which any user can read: a database's URL may hold a password.
    const env = { ...variables, ...(location && { COUNTERFOIL_LOG: location }) };
    // Detached, it misses Ctrl-C, and lives to record the outcome.
    const child = spawn(binary, ["serve", "--sidecar"], { env, detached: true, windowsHide: true });
    this.#child = child;
    this.#closed = new Promise((resolve) => child.on("close", resolve));
    for (const end of ["exit", "error"]) child.on(end, () => (this.alive = false));
    child.on("spawn", () => child.stdin.on("error", () => {}));
    this.ready = this.#address(binary, timeoutMs);
  }

  async #address(binary: string, timeoutMs: number): Promise<Address> {
    const child = this.#child;
    const timer = setTimeout(() => child.kill("SIGKILL"), timeoutMs);
    let [line, messages] = ["", ""];
    try {
      await new Promise((resolve, reject) => {
        child.on("error", reject).on("close", resolve);
        child.stderr.setEncoding("utf8").on("data", (text: string) => (messages = (messages + text).slice(-4096)));
        child.stdout.setEncoding("utf8").on("data", (text: string) => (line += text).includes("\n") && resolve(line));
      });
    } catch (cause) {
      throw new Unavailable(`cannot start ${binary}: ${String(cause)}; put it on PATH, or give a service's URL`, { cause });
    } finally {
      clearTimeout(timer);
    }
    const address = parse(line);
    if (!address) {
      await this.stop();
      throw new Unavailable(`cannot serve the log: ${messages.trim() || "it gave no address"}`);
    }
    // From here it must not keep this process running.
    for (const handle of [child, child.stdin, child.stdout, child.stderr]) (handle as Socket).unref();
    return address;
  }

  async stop(): Promise<void> {
    this.alive = false;
    this.#child.stdin.end();
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), 10_000);
    this.#child.ref();
    await this.#closed;
    clearTimeout(timer);
  }
}

function parse(line: string): Address | undefined {
  try {
    const ready = JSON.parse(line) as Partial<Address> & { operator_token?: string };
    const { url, operator_token: token = ready.token } = ready;
    return url && token ? { url, token } : undefined;
  } catch {
    return undefined;
  }
}
