/** A throwaway log that can crash an action, for testing a program's own retries. It suits any test runner. */

import { execFile } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import type { Answer, Members } from "./answer.js";
import type { Attempt } from "./attempt.js";
import { Call, type Settings } from "./call.js";
import type { Claim } from "./claim.js";
import { Unavailable } from "./error.js";
import { Log } from "./log.js";
import { partsOf } from "./parts.js";
import { Lookups, type Provider } from "./provider.js";

/** Stands for the death of the process. */
export class Crash extends Error {
  override name = "Crash";
}

/** Which call is to crash, and how. */
export interface CrashOptions {
  /** The action's type. Left out, any. */
  type?: string;
  /** How a retry finds the action: once the lease is over ("unknown", the default), or before that. */
  leaves?: "unknown" | "pending";
  /** Crash after the claim, but before the effect. */
  before?: boolean;
}

/** A new log in a temporary folder. It reads no variable that could lead it to a real log, key or provider. */
export class ThrowawayLog extends Log {
  readonly folder: string;
  readonly #crashes: CrashOptions[] = [];

  private constructor(folder: string, binary: string, variables: Record<string, string | undefined>) {
    super(folder, { token: "", binary, agentKey: false });
    this.folder = folder;
    const parts = partsOf(this);
    parts.service.variables = variables;
    parts.run = (claim, fn, settings) => new CrashingCall(claim, settings, this.#crashes).do(parts.flights, fn);
  }

  /** Given node:test's context, it is discarded when the test ends. With another runner, call `discard`. */
  static async create(test?: { after(fn: () => Promise<void>): void }, binary = "counterfoil"): Promise<ThrowawayLog> {
    const folder = join(await mkdtemp(join(tmpdir(), "counterfoil-")), "log");
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(COUNTERFOIL|STRIPE|OTEL)_/.test(name)));
    const log = new ThrowawayLog(folder, binary, env);
    await promisify(execFile)(binary, ["--log", folder, "init"], { env }).catch(async (cause: unknown) => {
      await log.discard();
      throw new Unavailable(`cannot make a log with ${binary}: ${String(cause)}`, { cause });
    });
    test?.after(() => log.discard());
    return log;
  }

  /** Makes the next guarded function to run end in `Crash`, after its effect. Nothing that it reported is recorded. */
  crash(options: CrashOptions = {}): void {
    this.#crashes.push({ ...options });
  }

  /** Gives the log these providers, as the option `providers` does. */
  ask(...providers: Provider[]): void {
    const parts = partsOf(this);
    parts.lookups = new Lookups(parts.service, providers);
  }

  /** Closes the log and removes its folder. It throws if a crash that was asked for never came. */
  async discard(): Promise<void> {
    await this.close();
    await rm(dirname(this.folder), { recursive: true, force: true });
    if (this.#crashes.splice(0).length > 0) throw new Error("crash() was called, but no guarded function that it matches ran afterwards");
  }
}

class CrashingCall<T> extends Call<T> {
  readonly #crashes: CrashOptions[];
  #crash: CrashOptions | undefined;

  constructor(claim: Claim, settings: Settings<T>, crashes: CrashOptions[]) {
    super(claim, settings);
    this.#crashes = crashes;
  }

  override async do(flights: Parameters<Call<T>["do"]>[0], fn: (attempt: Attempt) => T | PromiseLike<T>): Promise<Answer<T>> {
    const crashing = async (attempt: Attempt): Promise<T> => {
      this.#crashIfDue(true);
      const value = await fn(attempt);
      this.#crashIfDue(false);
      return value;
    };
    return super.do(flights, crashing).catch((error: Error) => {
      throw this.#crash ? error.cause : error;
    });
  }

  #crashIfDue(before: boolean): void {
    const due = this.#crashes.findIndex((crash) => (crash.type ?? this.claim.type) === this.claim.type && Boolean(crash.before) === before);
    if (due < 0) return;
    [this.#crash] = this.#crashes.splice(due, 1);
    throw new Crash(`the process died ${before ? "before" : "after"} the effect`);
  }

  protected override async record(claim: string, outcome: Members, details: Members): Promise<Members> {
    if (!this.#crash) return super.record(claim, outcome, details);
    if (this.#crash.leaves !== "pending") await super.record(claim, { status: "unknown" }, {});
    return {};
  }
}
