// The two requests that a guard makes, each safe to send again.

import http from "node:http";
import https from "node:https";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Members, type Status, statuses } from "./answer.js";
import { Invalid, Unavailable } from "./error.js";
import { type Address, Sidecar } from "./sidecar.js";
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
}

// With pauses that double, a claim is tried for a second and a half, and an outcome,
// whose loss needs a person, for six.
const firstPauseMs = 50;
const claimTries = 6;
const settleTries = 8;
const transient = [429, 500, 502, 503, 504];
const maxRequest = 24 << 20;
const maxReply = 64 << 20;

interface Reply {
  code: number;
  members: Members;
  retryAfterMs: number;
}

/** It has an agent of its own, so it follows no redirect and takes no proxy from the environment. */
export class Service {
  readonly #remote: Address | undefined;
  readonly #location: string | undefined;
  readonly #agent: http.Agent;
  readonly #timeoutMs: number;
  readonly #binary: string;
  #sidecar: Sidecar | undefined;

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
  }

  async claim(request: Members, waitMs: number): Promise<Members> {
    const { code, members } = await this.#post("/v1/claims", { ...request, wait_ms: Math.round(waitMs) }, claimTries, waitMs);
    if (!statuses.includes(members.status as Status) || (code === 200) !== (members.status === "PROCEED")) {
      throw new Unavailable(`the reply to a claim (HTTP ${code}) is not one of the log's answers`);
    }
    return members;
  }

  async settle(claim: string, outcome: Members): Promise<Members> {
    return (await this.#post(`/v1/claims/${encodeURIComponent(claim)}/outcome`, outcome, settleTries, 0)).members;
  }

  async close(): Promise<void> {
    const sidecar = this.#sidecar;
    this.#sidecar = undefined;
    this.#agent.destroy();
    await sidecar?.stop();
  }

  async #post(path: string, request: Members, tries: number, waitMs: number): Promise<Reply> {
    const body = Buffer.from(JSON.stringify(request));
    if (body.length > maxRequest) throw new Invalid(`${body.length} bytes is past the limit of 16 MiB for arguments`);
    const giveUp = performance.now() + waitMs + this.#timeoutMs;
    for (let n = 0; ; n++) {
      const reply = await this.#exchange(this.#remote ?? (await this.#serve()), path, body, waitMs).catch((cause: Error) => cause);
      const lost = reply instanceof Error;
      if (!lost && [200, 409].includes(reply.code) && !("error" in reply.members)) return reply;
      if (!lost && [400, 413, 422].includes(reply.code)) throw new Invalid(message(reply));
      if (!(lost || transient.includes(reply.code)) || n === tries - 1 || (n > 0 && performance.now() > giveUp)) {
        throw lost ? new Unavailable(`cannot reach the log: ${String(reply)}`, { cause: reply }) : new Unavailable(message(reply));
      }
      await sleep(Math.max(firstPauseMs * 2 ** n, lost ? 0 : reply.retryAfterMs));
    }
  }

  #serve(): Promise<Address> {
    if (!this.#sidecar?.alive) this.#sidecar = new Sidecar(this.#binary, this.#location, this.#timeoutMs);
    return this.#sidecar.ready;
  }

  async #exchange({ url, token }: Address, path: string, body: Buffer, waitMs: number): Promise<Reply> {
    const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
    const options = { method: "POST", agent: this.#agent, headers, signal: AbortSignal.timeout(Math.ceil(this.#timeoutMs + waitMs)) };
    const response = await new Promise<http.IncomingMessage>((arrive, fail) => {
      (url.startsWith("https:") ? https : http).request(url + path, options, arrive).on("error", fail).end(body);
    });
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of response as AsyncIterable<Buffer>) {
      if ((size += chunk.length) > maxReply) throw new RangeError("the reply is past the limit of 64 MiB");
      chunks.push(chunk);
    }
    const retryAfterMs = Math.min(Number(response.headers["retry-after"]) || 0, 5) * 1000;
    return { code: response.statusCode ?? 0, members: parse(Buffer.concat(chunks)), retryAfterMs };
  }
}

function checkedUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
    throw new Invalid("the log's URL must be postgres://..., or http(s)://HOST[:PORT][/PATH] with the token given apart");
  }
  return url.origin + url.pathname.replace(/\/+$/, "");
}

function parse(data: Buffer): Members {
  try {
    const reply: unknown = JSON.parse(data.toString());
    return isPlainObject(reply) ? reply : {};
  } catch {
    return {};
  }
}

function message({ code, members: { error } }: Reply): string {
  if (isPlainObject(error) && typeof error.message === "string") return `${error.message} (HTTP ${code})`;
  return `the log's address answered HTTP ${code}${code >= 300 && code < 400 ? ", a redirect, which is not followed" : ""}`;
}
