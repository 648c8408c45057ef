// Tool calls under the MCP proxy's rules. The service applies them, so a call has one name by either way in.

import { readFileSync } from "node:fs";
import type { Answer, Members } from "./answer.js";
import { currentAuthorization } from "./attempt.js";
import type { Handling } from "./call.js";
import { Claim } from "./claim.js";
import { CounterfoilError, Declined, Failed, Invalid, Refusal } from "./error.js";
import { describe, steers } from "./failure.js";
import { request } from "./intent.js";
import type { Log } from "./log.js";
import { type Parts, partsOf } from "./parts.js";
import { Templates } from "./template.js";
import { plain } from "./value.js";
import { Warnings } from "./warning.js";

/** Text, or a function that works it out for each call. */
type Setting<Call> = string | ((call: Call) => string);

/** How a set of tools is guarded. `scope`, `task` and `mandate` stand where a tool's rule gives none. */
export interface ToolOptions<Call> {
  agent: Setting<Call>;
  /** A rules file's path, its content, or "stripe". A tool with no rule runs once. */
  rules?: string | URL | object;
  /** The default is "tools". */
  scope?: Setting<Call>;
  task?: Setting<Call>;
  mandate?: Setting<Call>;
  leaseMs?: number;
  waitMs?: number;
}

/** A tool, and what the rules make of it. */
export interface Ruled {
  /** As MCP would list it. */
  entry: { name: string; inputSchema: Members; annotations?: unknown };
  passes: boolean;
  /** What the model should see. */
  schema: Members;
  /** The guard's own arguments in that, such as the one that repeats an action on purpose. */
  added: string[];
}

/** One call of a tool. */
export interface ToolCall<T> extends Pick<Handling<T>, "encode" | "decode"> {
  args: unknown;
  id?: string;
  task?: string;
  signal?: AbortSignal;
  /** Runs the tool, with the arguments that were authorized. */
  run(args: Members): Promise<T>;
  /** Gives what the rules' patterns are matched against. */
  read(output: T): { text: string; isError: boolean };
}

/** What the model is to be told. With `refused`, the call has no result, and `note` says why. */
export interface Told<T> {
  answer?: Answer<T>;
  refused: boolean;
  note?: string;
}

export class ToolGuard<Call> {
  readonly #parts: Parts;
  readonly #options: ToolOptions<Call>;
  readonly #rules: string;
  readonly #warnings = new Warnings();
  readonly #entries = new Map<unknown, Ruled["entry"]>();
  #checked = "";

  constructor(log: Log, options: ToolOptions<Call>) {
    this.#parts = partsOf(log);
    this.#options = options;
    this.#rules = rulesText(options.rules ?? { tools: {} });
  }

  async describe(entry: Ruled["entry"]): Promise<Ruled> {
    const { mode, input_schema } = await this.#parts.service.post("/v1/tools/describe", { rules: this.#rules, tool: entry });
    this.#entries.set(entry.name, entry);
    const names = (schema: Members): string[] => Object.keys(schema.properties ?? {});
    const schema = input_schema as Members;
    return { entry, passes: mode === "pass", schema, added: names(schema).filter((name) => !names(entry.inputSchema).includes(name)) };
  }

  /** A misspelt name would leave a payment without its rule. Stripe's rules cover several versions of its tools. */
  async checkUnusedRules(tools: unknown[]): Promise<void> {
    if (this.#entries.size === 0 || this.#rules === "stripe") return;
    const named = Object.keys((JSON.parse(this.#rules) as { tools?: Members }).tools ?? {});
    const unused = named.filter((name) => name !== "*" && !tools.includes(name)).join(", ");
    const names = tools.filter((name) => typeof name === "string");
    if (!unused || names.join() === this.#checked) return;
    // The service refuses a tool for which one of them was meant.
    for (const tool of names.map((name) => this.#entries.get(name))) {
      if (tool) await this.#parts.service.post("/v1/tools/describe", { rules: this.#rules, tool, tools: names });
    }
    this.#checked = names.join();
    const risk = "if one is misspelt, its tool has no rule, and a reworded retry acts again";
    this.#warnings.once("rules", `the rules name tools that the agent does not have: ${unused}; ${risk}`);
  }

  async call<T>(tool: Ruled, about: Call, call: ToolCall<T>): Promise<Told<T>> {
    const { leaseMs, waitMs, ...options } = this.#options;
    const [agent, scope = "tools", task = call.task, mandate] = [options.agent, options.scope, options.task, options.mandate].map((setting) =>
      typeof setting === "function" ? setting(about) : setting,
    );
    const checked = request({ agent: "", type: "", scope, context: { task, event: call.id || undefined }, mandate, leaseMs, waitMs });
    const identity = { rules: this.#rules, tool: tool.entry, arguments: plain(call.args, "args"), agent_id: agent, scope };
    const claim = new ToolClaim(this.#parts.service, this.#parts.lookups, { ...checked, identity });
    try {
      const { encode, decode, signal } = call;
      const answer = await this.#parts.run(claim, () => claim.run(call), { encode, decode, signal, warnings: this.#parts.warnings });
      return { answer, refused: false, note: claim.reply.note as string | undefined };
    } catch (error) {
      if (error instanceof Failed || error instanceof Declined) return { refused: true, note: error.message };
      if (!(error instanceof Refusal)) throw error;
      const said = claim.reply.status !== "PROCEED" && (claim.reply.note as string | undefined);
      return { answer: error.answer as Answer<T>, refused: true, note: said || error.message };
    }
  }
}

/** Its identity has the rules, the tool and the arguments, of which the service makes the intent. */
class ToolClaim extends Claim {
  reply: Members = {};

  override get type(): string {
    return (this.request.identity.tool as Ruled["entry"]).name;
  }

  protected override async lookFirst(): Promise<undefined> {}

  /** It has no intent, and so is good for no receipt. The service answers with the one to sign. */
  protected override said(claim: Members): Members {
    return new Templates(claim).circumstances();
  }

  protected override is(claim: Members, asked: Members): boolean {
    return new Templates(claim).couldName(asked);
  }

  protected override async send(claim: Members, waitMs: number): Promise<Members> {
    return (this.reply = await this.service.claim(claim, waitMs, "/v1/tools/claim"));
  }

  /** Runs the tool, and throws unless the rules read its reply as a success. */
  async run<T>(call: ToolCall<T>): Promise<T> {
    const [authorization, args] = [currentAuthorization(), (this.reply.arguments ?? {}) as Members];
    // If the tool gets the key, an interrupt may come after its effect.
    if (JSON.stringify(args).includes(String(this.reply.idempotency_key))) authorization.keyRead = true;
    let output: T;
    try {
      output = await call.run(args);
    } catch (error) {
      const speaksForItself = steers(error) || error instanceof Failed || error instanceof Declined || authorization.sends.status;
      if (!speaksForItself && !authorization.attempt.signal.aborted) await this.#sort(error instanceof Error ? error.message : describe(error), true, error);
      throw error;
    }
    const { text, isError } = call.read(output);
    authorization.attempt.confirm({ providerId: await this.#sort(text, isError) });
    return output;
  }

  async #sort(said: string, isError: boolean, cause?: unknown): Promise<string | undefined> {
    const text = said.slice(0, 1 << 20).replace(/\p{Surrogate}/gu, "?");
    const found = await this.service.post("/v1/tools/sort", { ...this.request.identity, text, is_error: isError }).catch((): Members => ({}));
    if (found.status === "succeeded") return found.provider_id as string | undefined;
    throw new (found.status === "failed" ? Failed : found.status === "declined" ? Declined : CounterfoilError)(text, { cause });
  }
}

function rulesText(rules: string | URL | object): string {
  if (rules === "stripe") return rules;
  if (typeof rules !== "string" && !(rules instanceof URL)) return JSON.stringify(plain(rules, "rules"));
  try {
    const data = readFileSync(rules);
    return new TextDecoder(data[0] === 0xff ? "utf-16le" : "utf-8", { fatal: true }).decode(data);
  } catch (cause) {
    throw new Invalid(`cannot read the rules: ${describe(cause)}`, { cause });
  }
}

/** Returns a call's arguments without the guard's own. */
export function ownArguments({ added }: Ruled, args: object): Members {
  return Object.fromEntries(Object.entries(args).filter(([name]) => !added.includes(name)));
}
