// Every test runs against the real `counterfoil` binary, which must be on PATH.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import http from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { Log } from "counterfoil";

for (const name in process.env) if (/^(COUNTERFOIL_(?!VECTORS)|STRIPE_|LANGSMITH_|LANGCHAIN_|OTEL_|TRACE)/.test(name)) delete process.env[name];

export const exec = promisify(execFile);
export const intent = (more) => ({ agent: "billing", type: "payment.send", scope: "invoice:1", ...more });
export const never = () => assert.fail("the function ran");
export const throwing = (error) => () => Promise.reject(error);
export const caught = (promise) => promise.then(() => assert.fail("it resolved"), (error) => error);

/** Returns a list that gets the text of each warning. */
export function warningsOf(t) {
  const texts = [];
  t.mock.method(process, "emitWarning", (text) => texts.push(text));
  return texts;
}

export async function until(condition) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(20)) {
    const value = await condition();
    if (value) return value;
  }
  assert.fail(`gave up waiting for ${condition}`);
}

/** A new log: a client of it, and what its operator can do. */
export async function open(t, ...flags) {
  const home = mkdtempSync(join(tmpdir(), "counterfoil-"));
  const folder = join(home, "log");
  const log = new Log(folder);
  const closers = [() => log.close(), () => rmSync(home, { recursive: true })];
  t.after(async () => {
    for (const close of closers) await close();
  });
  const run = async (...words) => (await exec("counterfoil", ["--log", folder, ...words])).stdout.trim();
  const actions = async () => JSON.parse(await run("list", "--json"));
  const states = async () => (await actions()).map((action) => action.state).sort().join();
  const receipts = async (kind) =>
    (await run("export")).split("\n").map((line) => JSON.parse(line).receipt).filter((receipt) => receipt?.kind === kind);

  async function serve(...flags) {
    const token = await run("token", "create", "billing", "--role=agent");
    const child = spawn("counterfoil", ["--log", folder, "serve", "--listen=127.0.0.1:0", ...flags], { stdio: ["ignore", "pipe", "ignore"] });
    closers.unshift(() => child.kill() && once(child, "exit"));
    return { url: JSON.parse((await once(child.stdout, "data"))[0]).url, token };
  }

  function keyPair() {
    const { privateKey, publicKey } = generateKeyPairSync("ed25519");
    writeFileSync(join(home, "key.pem"), privateKey.export({ type: "pkcs8", format: "pem" }), { mode: 0o600 });
    writeFileSync(join(home, "key.pub"), publicKey.export({ type: "spki", format: "pem" }));
    return { privateKey, privateFile: join(home, "key.pem"), publicFile: join(home, "key.pub") };
  }

  /** Makes an agent sign from now on, and returns its key. */
  async function trust(agent = "billing") {
    const pair = keyPair();
    await run("mandate", "trust", pair.publicFile, "--role=agent", `--agent=${agent}`);
    return pair;
  }

  /** Fails unless all that the agent did is signed by the key from `trust`. */
  async function verify(agent = "billing") {
    assert.ok((await receipts("outcome")).length > 0);
    writeFileSync(join(home, "log.jsonl"), `${await run("export")}\n`);
    writeFileSync(join(home, "log.pub"), await run("key"));
    await run("verify", join(home, "log.jsonl"), "--key", join(home, "log.pub"), "--agent-key", `${agent}=${join(home, "key.pub")}`);
  }

  await run("init", ...flags);
  return { home, folder, log, run, actions, states, receipts, serve, keyPair, trust, verify };
}

/** Passes requests to the service. `relay.meddle(path)` may return "drop", or another reply. */
export async function openRelay(t) {
  const desk = await open(t);
  const { url: upstream, token } = await desk.serve();
  const relay = { desk, upstream, token, seen: [], meddle: () => {} };
  const server = http.createServer(async (request, response) => {
    const body = await text(request);
    relay.seen.push({ path: request.url, traceparent: request.headers.traceparent, ...JSON.parse(body || "{}") });
    const reply = await relay.meddle(request.url);
    if (Array.isArray(reply)) return response.writeHead(reply[0], reply[2]).end(reply[1]);
    const headers = { authorization: request.headers.authorization, "content-type": "application/json" };
    const real = await fetch(upstream + request.url, { method: request.method, headers, body: body || undefined });
    const data = await real.text();
    return reply === "drop" ? response.destroy() : response.writeHead(real.status).end(data);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  relay.url = `http://127.0.0.1:${server.address().port}`;
  relay.log = new Log(relay.url, { token });
  return relay;
}
