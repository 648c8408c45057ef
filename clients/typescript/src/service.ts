// Requests to the log's service, each safe to send again.

import http from "node:http";
import https from "node:https";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Members, type Status, statuses } from "./answer.js";
import type { Signer } from "./endorsement.js";
import { type CounterfoilError, Invalid, NotFound, Unavailable } from "./error.js";
import type { Provider } from "./provider.js";
import { type Address, Sidecar } from "./sidecar.js";
import { reported, signature, signerOf } from "./signature.js";
import { traceHeaders } from "./trace.js";
import { isPlainObject } from "./value.js";

/** How to reach a log. */
export interface Options {
  /** For a service. The default is $COUNTERFOIL_TOKEN. */
  token?: string;
  /** The certificates to trust for a service, in PEM, in place of Node's own. */
  ca?: string;
  /** The time allowed for one request. The default is 30 seconds. */
  timeoutMs?: number;
  /** What to start for a folder or a database. The default is "counterfoil", on PATH. */
  binary?: string;
  /** A claim that meets an open action asks its provider first, if that is among these. */
  providers?: readonly Provider[];
  /** A key, or its file, that signs each claim and outcome. The default is $COUNTERFOIL_AGENT_KEY; false signs nothing. */
  agentKey?: string | Signer | false;
}

// With pauses that double, a claim is tried for a second and a half, and an outcome,
// whose loss needs a person, for six.
const firstPauseMs = 50;
const claimTries = 6;
const settleTries = 8;
const transient = [429, 500, 502, 503, 504];
const maxRequest = 24 << 20;
const maxReply = 64 << 20;
const absent = ["no_action", "no_authorization", "no_mandate", "no_body"];

interface Reply {
  code: number;
  data: Buffer;
  retryAfterMs: number;
}

/** It has an agent of its own, so it follows no redirect and takes no proxy from the environment. */
export class Service {
  readonly #remote: Address | undefined;
  readonly #location: string | undefined;
  readonly #agent: http.Agent;
  readonly #timeoutMs: number;
  readonly #binary: string;
  readonly #signer: Signer | undefined;
  #name: Promise<string> | undefined;
  #sidecar: Sidecar | undefined;
  /** The environment of a sidecar. */
  variables: Record<string, string | undefined> = process.env;

  constructor(location: string | undefined, options: Options) {
    const token = (options.token ?? process.env.COUNTERFOIL_TOKEN ?? "").trim();
    if (location === "") throw new Invalid("the log's location is empty");
    if (!/^[!-~]*$/.test(token)) throw new Invalid("the token has a character that no token has");
    // A mistyped URL is no folder, whose name a message would show with its password.
    const url = /:\/\/|^\s*(postgres(ql)?|https?):|(^|\s)(host|dbname|password)=/i;
    if (!location || !url.test(location)) this.#location = location && resolve(location);
    else if (/^postgres(ql)?:\/\//i.test(location)) this.#location = location;
    else this.#remote = { url: checkedUrl(location), token };
    const pooled = { keepAlive: true, maxFreeSockets: 16 };
    this.#agent = this.#remote?.url.startsWith("https:") ? new https.Agent({ ...pooled, ca: options.ca }) : new http.Agent(pooled);
    this.#timeoutMs = options.timeoutMs ?? 30_000;
    this.#binary = options.binary ?? "counterfoil";
    this.#signer = signerOf(options.agentKey);
  }

  get signs(): boolean {
    return this.#signer !== undefined;
  }

  async claim(request: Members, waitMs: number, path = "/v1/claims"): Promise<Members> {
    const { code, data } = await this.#request(path, { ...request, wait_ms: Math.round(waitMs) }, claimTries, waitMs);
    const answer = parse(data) ?? {};
    if (!statuses.includes(answer.status as Status) || (code === 200) !== (answer.status === "PROCEED")) {
      throw new Unavailable(`the reply to a claim (HTTP ${code}) is not one of the log's answers`);
    }
    return answer;
  }

  async settle(claim: string, outcome: Members): Promise<Members> {
    const send = async (more: Members): Promise<Members> =>
      membersOf(await this.#request(route(["claims", claim, "outcome"]), { ...outcome, ...more }, settleTries));
    if (!this.signs) return send({});
    const said = reported(claim, outcome);
    return this.signed(said, (proof) => send({ confirmed: said.confirmed, ...proof }));
  }

  /** Calls `send` with the member that holds the agent's signature. */
  async signed(said: Members, send: (proof: Members) => Promise<Members>): Promise<Members> {
    const sendFor = (name: string): Promise<Members> => send({ agent_signature: signature(this.#signer as Signer, name, said) });
    const name = await (this.#name ?? this.#askName());
    return sendFor(name).catch(async (error: CounterfoilError) => {
      // Another log may now have this address, as after a trial.
      const other = error.code === "bad_agent_signature" ? await this.#askName() : name;
      if (other === name) throw error;
      return sendFor(other);
    });
  }

  #askName(): Promise<string> {
    this.#name = this.#request(route(["key"])).then(({ data }) => data.toString().replace(/\+.*/s, ""));
    this.#name.catch(() => (this.#name = undefined));
    return this.#name;
  }

  /** Returns the action that an intent names, if there is one. */
  async find(identity: Members): Promise<Members | undefined> {
    return ((await this.post("/v1/find", identity)).action as Members | null) ?? undefined;
  }

  /** Is `find` for a check that may stop a call. In a trial log nothing does. */
  async obstacle(identity: Members): Promise<Members | undefined> {
    const { action, trial } = await this.post("/v1/find", identity);
    return trial || !action ? undefined : (action as Members);
  }

  async post(path: string, request: Members): Promise<Members> {
    return membersOf(await this.#request(path, request));
  }

  async get(path: string): Promise<Members> {
    return membersOf(await this.#request(path));
  }

  async download(path: string): Promise<Uint8Array> {
    return (await this.#request(path)).data;
  }

  /** Yields a reply of any size. It tries once, since the caller may already hold a part. */
  async *stream(path: string): AsyncGenerator<Uint8Array> {
    try {
      const response = await this.#send(this.#remote ?? (await this.#serve()), path, undefined);
      if (response.statusCode !== 200) throw errorOf(await collect(response));
      yield* response as AsyncIterable<Buffer>;
    } catch (cause) {
      throw cause instanceof Unavailable || cause instanceof Invalid ? cause : unreachable(cause);
    }
  }

  async close(): Promise<void> {
    const sidecar = this.#sidecar;
    this.#sidecar = undefined;
    this.#agent.destroy();
    await sidecar?.stop();
  }

  /** With no request, it is a GET. */
  async #request(path: string, request?: Members, tries = claimTries, waitMs = 0): Promise<Reply> {
    const body = request && Buffer.from(JSON.stringify(request));
    if (body && body.length > maxRequest) throw new Invalid(`${body.length} bytes is past the limit of 16 MiB for arguments`);
    const giveUp = performance.now() + waitMs + this.#timeoutMs;
    for (let n = 0; ; n++) {
      const address = this.#remote ?? (await this.#serve());
      const deadline = AbortSignal.timeout(Math.ceil(this.#timeoutMs + waitMs));
      const reply = await this.#send(address, path, body, deadline).then(collect).catch((cause: unknown) => unreachable(cause));
      const lost = reply instanceof Unavailable;
      if (!lost && (reply.code === 200 || (reply.code === 409 && parse(reply.data)?.status))) return reply;
      if (!(lost || transient.includes(reply.code)) || n === tries - 1 || (n > 0 && performance.now() > giveUp)) {
        throw lost ? reply : errorOf(reply);
      }
      await sleep(Math.max(firstPauseMs * 2 ** n, lost ? 0 : reply.retryAfterMs));
    }
  }

  #serve(): Promise<Address> {
    if (!this.#sidecar?.alive) this.#sidecar = new Sidecar(this.#binary, this.#location, this.#timeoutMs, this.variables);
    return this.#sidecar.ready;
  }

  /** Without a deadline, only a silence of the whole timeout ends it. */
  #send({ url, token }: Address, path: string, body: Buffer | undefined, deadline?: AbortSignal): Promise<http.IncomingMessage> {
    const headers = { "Content-Type": "application/json", ...traceHeaders(), ...(token && { Authorization: `Bearer ${token}` }) };
    const options = { method: body ? "POST" : "GET", agent: this.#agent, headers, signal: deadline };
    return new Promise((arrive, fail) => {
      const request = (url.startsWith("https:") ? https : http).request(url + path, options, arrive).on("error", fail);
      if (!deadline) request.setTimeout(this.#timeoutMs, () => request.destroy(new Error("it fell silent")));
      request.end(body);
    });
  }
}

/** Builds a path under /v1, in which a caller's text stays text. A query's undefined is left out. */
export function route(parts: unknown[], query: Members = {}): string {
  if (parts.some((part) => typeof part !== "string" || /^\.*$/.test(part))) throw new Invalid("an actionRef, a claim or a digest was expected");
  const pairs = Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, String(each)]));
  return `/v1/${(parts as string[]).map(encodeURIComponent).join("/")}${pairs.length > 0 ? `?${String(new URLSearchParams(pairs))}` : ""}`;
}

async function collect(response: http.IncomingMessage): Promise<Reply> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > maxReply) throw new RangeError("the reply is past the limit of 64 MiB");
    chunks.push(chunk);
  }
  const retryAfterMs = Math.min(Number(response.headers["retry-after"]) || 0, 5) * 1000;
  return { code: response.statusCode ?? 0, data: Buffer.concat(chunks), retryAfterMs };
}

function checkedUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
    throw new Invalid("the log's URL must be postgres://..., or http(s)://HOST[:PORT][/PATH] with the token given apart");
  }
  return url.origin + url.pathname.replace(/\/+$/, "");
}

function parse(data: Buffer): Members | undefined {
  try {
    const reply: unknown = JSON.parse(data.toString());
    return isPlainObject(reply) ? reply : undefined;
  } catch {
    return undefined;
  }
}

function membersOf(reply: Reply): Members {
  const members = parse(reply.data);
  if (reply.code !== 200 || !members || "error" in members) throw errorOf(reply);
  return members;
}

function unreachable(cause: unknown): Unavailable {
  return new Unavailable(`cannot reach the log: ${String(cause)}`, { cause });
}

function errorOf({ code: status, data }: Reply): CounterfoilError {
  const { message, code } = (parse(data)?.error ?? {}) as { message?: unknown; code?: string };
  const redirect = status >= 300 && status < 400 ? ", a redirect, which is not followed" : "";
  const text = typeof message === "string" ? `${message} (HTTP ${status})` : `the log's address answered HTTP ${status}${redirect}`;
  const kind = status === 404 && absent.includes(String(code)) ? NotFound : [400, 413, 422].includes(status) ? Invalid : Unavailable;
  return Object.assign(new kind(text), { code });
}
