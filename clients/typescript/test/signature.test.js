// An agent that signs: whatever it does must pass `verify --agent-key`.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Declined, Denied, Invalid, Log } from "counterfoil";
import { guardTools } from "counterfoil/ai";
import { send } from "counterfoil/stripe";
import { z } from "zod";
import { intentOf } from "../dist/signature.js";
import { Templates } from "../dist/template.js";
import { canonical } from "../dist/verify/json.js";
import { exec, intent, never, open, openRelay, throwing, until } from "./desk.js";
import { needsStandIn, openStandIn } from "./standin.js";

const payment = { amount: 4200, currency: "usd", payee: "" };
const pay = (more) => intent({ id: "1", payment, ...more });

async function signing(t, options) {
  const desk = await open(t);
  const [{ url, token }, { privateKey }] = [await desk.serve(), await desk.trust()];
  return { ...desk, log: new Log(url, { token, agentKey: privateKey, ...options }) };
}

test("the intent is spelled as the kit has it", () => {
  const kit = new URL("../../../fixtures/kit/digests/", import.meta.url);
  const cases = readdirSync(kit).map((name) => JSON.parse(readFileSync(new URL(name, kit)))).filter(({ expect }) => expect.fingerprint);
  assert.ok(cases.length > 10);
  for (const { about, intent, expect } of cases) {
    const claim = { ...intent, ...(intent.args && { args: JSON.parse(intent.args) }) };
    assert.equal(canonical(intentOf(claim)), expect.intent_canonical, about);
  }
});

test("every way to claim and settle is signed", async (t) => {
  const { log, run, states, verify } = await signing(t);
  await run("mandate", "issue", "--id=m", "--agent=billing", "--currency=USD", "--max-amount=4200");
  const args = { "\u{1f600}": [-0, 1e21, 1e-7], "\ufb33": "\x7f\n\u2028", 10: null, 9: new Date(0) };
  const rich = pay({ args, mandate: "m", context: { task: "t", step: "", policy: "p" } });
  for (let n = 0; n < 2; n++) await assert.rejects(log.do(rich, throwing(new Declined("no funds"))), Declined);
  assert.equal((await log.do(rich, (a) => a.confirm({ providerId: "ch_1", amount: 4200, currency: "usd" }))).attempt, 3);
  assert.equal((await log.do(rich, never)).status, "SKIP");
  await log.guard(() => pay({ id: "2", type: "refund.send", reverses: "ch_1" }), () => "x".repeat(17 << 20))();
  const { claim } = await log.claim(pay({ id: "3", payment: { amount: 9000, currency: "USD", upTo: true } }));
  await log.settle(claim.toUpperCase(), { status: "succeeded", result: 1, code: "ok", confirmed: { time: "2026-01-02T03:04:05.678912+01:00", fee: 0 } });
  for (const named of [{ id: "4" }, {}, { id: "4" }, {}]) {
    await sleep(10);
    assert.equal((await log.do(intent({ scope: "rent", payment, repeatAfterMs: 1, ...named }), () => 1)).status, "PROCEED");
  }
  assert.equal(await states(), Array(7).fill("succeeded").join());
  await verify();
});

test("Stripe's send is signed", needsStandIn, async (t) => {
  const [{ log, verify }, { stripe, control }] = [await signing(t), await openStandIn(t)];
  const { ID } = await control("objects", { Amount: 9000 });
  const refund = pay({ payment: { ...payment, provider: "stripe" }, tagged: true });
  assert.equal((await log.do(refund, () => send(stripe, "refunds", { payment_intent: ID, amount: 4200 }))).confirmed.amount, "4200");
  await verify();
});

test("tool calls are signed", async (t) => {
  const { log, states, verify } = await signing(t);
  const inputSchema = z.object({ n: z.number(), total: z.number(), cur: z.string().default("usd") });
  const tool = { inputSchema, execute: async () => "ok" };
  const rule = { id: "{n}", scope: "bill:{n}", task: "t{n}", payment: { amount: "{total}", decimals: 2, currency: "{cur}" } };
  const rules = { tools: { pay: rule, put: { mode: "always" } } };
  const tools = await guardTools(log, { pay: tool, put: tool, mail: tool }, { agent: "billing", rules });
  for (const name of ["pay", "put", "mail", "pay", "put", "mail"]) await tools[name].execute({ n: 7, total: 42.5 }, { toolCallId: "c", messages: [] });
  assert.equal(await states(), Array(4).fill("succeeded").join());
  await verify();
});

test("a first attempt asks only for the log's name", async (t) => {
  const { desk, url, token, seen } = await openRelay(t);
  process.env.COUNTERFOIL_AGENT_KEY = (await desk.trust()).privateFile;
  const [log, unsigned] = [new Log(url, { token }), new Log(url, { token, agentKey: false })];
  delete process.env.COUNTERFOIL_AGENT_KEY;
  for (const id of "12") await log.do(pay({ id, args: { n: 1.5 } }), () => 1);
  assert.deepEqual(seen.map(({ path }) => path.split("/").at(-1)), ["key", "claims", "outcome", "claims", "outcome"]);
  await assert.rejects(unsigned.do(pay({ id: "3" }), never), Denied);
  await desk.verify();
});

test("it signs no other intent", async (t) => {
  const relay = await openRelay(t);
  const log = new Log(relay.url, { token: relay.token, agentKey: (await relay.desk.trust()).privateKey });
  const own = { agent_id: "billing", action_type: "payment.send", scope: "invoice:1", id: "1", payment: { amount: "4200", currency: "USD" } };
  for (const change of [{ payment: { amount: "9900", currency: "USD" } }, { id: "1#repeat-1" }, { reverses: "0".repeat(64) }, { scope: "x" }]) {
    const reply = JSON.stringify({ status: "DENIED", code: "sign_again", attempt: 2, to_sign: { ...own, ...change } });
    relay.meddle = (path) => path === "/v1/claims" && [409, reply];
    await assert.rejects(log.do(pay(), never), /asks for one on another/);
  }
  assert.equal(relay.seen.length, 5);
});

test("it signs no other tool call", () => {
  const rules = JSON.stringify({ tools: { "*": { id: "{n}", payment: { amount: "{total}", decimals: 2, currency: "usd" } } } });
  const templates = new Templates({ rules, tool: { name: "pay" }, agent_id: "a", scope: "s", arguments: { n: 7, total: 42.5 } });
  const own = { agent_id: "a", action_type: "pay", scope: "s", id: "7", payment: { amount: "4250", currency: "USD" } };
  assert.ok(templates.couldName(own));
  for (const name of [...Object.keys(own), "reverses"]) assert.ok(!templates.couldName({ ...own, [name]: "x" }), name);
  assert.ok(!templates.couldName({ ...own, payment: { amount: "425", currency: "USD" } }));
});

for (const records of [[{ id: "tr_1", state: "succeeded", amount: 4200, currency: "usd" }], []]) {
  test(`a lookup that finds ${records.length} is signed`, async (t) => {
    const bank = { name: "bank", find: () => ({ records, time: new Date() }), flightTimeMs: 0, lookupLagMs: 0 };
    const { log, verify } = await signing(t, { providers: [bank] });
    const deposit = pay({ payment: { ...payment, provider: "bank" }, tagged: true });
    const { actionRef } = await log.claim({ ...deposit, leaseMs: 1 });
    await until(async () => ["succeeded", "failed"].includes((await log.reconcile(actionRef)).action.state));
    const { status, providerId } = await log.do(deposit, () => 1);
    assert.deepEqual([status, providerId], records.length > 0 ? ["SKIP", "tr_1"] : ["PROCEED", undefined]);
    await verify();
  });
}

test("a key that cannot sign is refused at once", async (t) => {
  const { home, folder, keyPair } = await open(t);
  const { privateFile, publicFile } = keyPair();
  await exec("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", join(home, "ssh")]);
  for (const [agentKey, cause] of [[publicFile, /private key/], [readFileSync(privateFile, "utf8"), /cannot read/], [join(home, "ssh"), /OpenSSH/], [{}, /Ed25519/]]) {
    assert.throws(() => new Log(folder, { agentKey }), (error) => error instanceof Invalid && cause.test(error.message) && !error.message.includes("BEGIN"));
  }
});
