// The methods beside the guard: claims apart, reads, findings, mandates, evidence and lookups.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { context, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { Denied, Invalid, Log, NotFound, Pending, Skip, Unknown } from "counterfoil";
import { Crash, ThrowawayLog } from "counterfoil/testing";
import { caught, intent, never, open, openRelay, throwing, until, warningsOf } from "./desk.js";

const hex = (key) => Buffer.from(key.export({ format: "jwk" }).x, "base64url").toString("hex");

const payment = (more, amount = 4200) => intent({ payment: { amount, currency: "USD", provider: "bank" }, tagged: true, ...more });
const lose = async (log, lost) => (await caught(log.do(lost, throwing(new Error("504"))))).answer.actionRef;
const inAnHour = () => new Date(Date.now() + 3_600_000);

async function refs(actions) {
  const found = [];
  for await (const { actionRef } of actions) found.push(actionRef);
  return found;
}

test("claim and settle apart", async (t) => {
  const { log } = await open(t);
  const { claim } = await log.claim(payment());
  await assert.rejects(log.claim(payment()), Pending);
  const action = await log.settle(claim, { status: "succeeded", result: 7n, providerId: "t1", confirmed: { amount: 4200, currency: "USD" } });
  assert.deepEqual([action.state, action.providerId, action.confirmed.amount, action.intent.agentId], ["succeeded", "t1", "4200", "billing"]);
  await assert.rejects(log.claim(payment()), (error) => error instanceof Skip && error.answer.result === 7n);
  assert.match(String(await log.body(action.actionRef, action.resultDigest)), /"7"/);
  assert.equal((await log.receipts(action.actionRef))[0].kind, "authorization");
  await assert.rejects(log.settle("0".repeat(64), { status: "failed" }), NotFound);
});

test("find and list", async (t) => {
  const { log } = await open(t);
  const nth = (n) => intent({ scope: `a&b=${n % 2}`, args: { n } });
  assert.equal(await log.find(nth(1)), undefined);
  const made = [];
  for (let n = 0; n < 103; n++) made.unshift((await log.claim(nth(n))).actionRef);
  assert.deepEqual(await log.find(nth(102)), await log.action(made[0]));
  assert.deepEqual(await refs(log.list({ states: ["pending", "failed"], until: inAnHour() })), made);
  assert.deepEqual(await refs(log.list({ scope: "a&b=1", agent: "billing" })), made.filter((_, i) => i % 2));
  await assert.rejects(refs(log.list({ scpoe: "a" })), Invalid);
  for (const wrong of ["../key", "..", undefined, "0".repeat(64)]) await assert.rejects(log.action(wrong), Invalid);
});

test("resolve holds to the state that was seen", async (t) => {
  const { log } = await open(t);
  const seen = await log.action(await lose(log, payment()));
  assert.equal((await log.resolve(seen, { status: "failed", reason: "not in the bank's list" })).state, "failed");
  await lose(log, payment());
  await assert.rejects(log.resolve(seen, { status: "succeeded", reason: "too late" }), { name: "Invalid", code: "stale_finding" });
});

test("mandates, requests and decisions", async (t) => {
  const { log } = await open(t);
  const [owner, approver] = [0, 1].map(() => generateKeyPairSync("ed25519").privateKey);
  await log.append({ kind: "control", control: "trust", target: hex(owner), role: "owner" });
  const terms = { id: "öps", agentId: "billing", currency: "usd", budget: 9000n, approveAbove: 0, approvers: [hex(approver)], expires: inAnHour() };
  assert.equal((await log.issue(terms, { owner })).owner, hex(owner));
  assert.equal((await log.issue({ ...terms, mayDelegate: true }, { owner })).mandate.version, 2);
  await assert.rejects(log.issue({ ...terms, payees: [] }), /no limit/);

  await assert.rejects(log.do(payment(), never), Denied);
  const [request] = await log.requests();
  await assert.rejects(log.decide(request, { status: "approved", approver: owner, expires: inAnHour() }), Invalid);
  await log.decide(request, { status: "approved", approver, expires: inAnHour(), reason: "fine" });
  await log.do(payment(), () => {});
  assert.deepEqual((await log.mandates({ agent: "billing" })).map(({ spent, left }) => [spent, left]), [["4200", "4800"]]);
  assert.deepEqual([await log.requests(), (await log.trackRecord("billing")).succeeded], [[], 1]);
});

test("an agent gives a sub-agent a child mandate", async (t) => {
  const { log, serve } = await open(t);
  await log.issue({ id: "ops", agentId: "billing", currency: "USD", budget: 9000, mayDelegate: true });
  const { url, token } = await serve();
  const parent = new Log(url, { token });
  const child = await parent.issue({ parent: "ops", agentId: "billing/helper", currency: "USD", budget: 100 });
  const helper = new Log(url, { token: child.token });
  await helper.do(payment({ agent: "billing/helper" }, 60), () => {});
  assert.deepEqual([(await parent.revoke(child.mandate.id)).revoked, (await log.mandates({ agent: "billing" })).at(-1).spent], [true, "60"]);
  await assert.rejects(helper.do(payment({ agent: "billing/helper" }, 1), never), Denied);
});

test("a child issued again is no second allowance", async (t) => {
  const { log, serve } = await open(t);
  await log.issue({ id: "ops", agentId: "billing", currency: "USD", budget: 9000, mayDelegate: true });
  const { url, token } = await serve();
  for (const [parent, agentId] of [[log, "billing/a"], [new Log(url, { token }), "billing/b"]]) {
    const child = async () => (await parent.issue({ parent: "ops", agentId, budget: 100 })).mandate.id;
    assert.equal(await child(), await child());
  }
});

test("evidence verifies", async (t) => {
  const { log, home } = await open(t);
  const { actionRef } = await log.do(payment(), () => "paid");
  writeFileSync(join(home, "log.pub"), await log.key());
  for (const input of [await buffer(log.export()), await log.prove(actionRef, { bodies: true })]) {
    execFileSync("counterfoil", ["verify", "-", "--key", join(home, "log.pub")], { input });
  }
  assert.equal((await log.checkpoint()).split("\n")[1], "3");
});

test("a task's ledger", async (t) => {
  const { log } = await open(t);
  await log.do(payment({ scope: "flight", context: { task: "trip 7" } }), () => {});
  await lose(log, payment({ scope: "hotel", context: { task: "trip 7" } }));
  const ledger = await log.ledger("trip 7");
  assert.deepEqual([ledger.done[0].scope, ledger.open[0].actionType, ledger.text.includes("hotel")], ["flight", "payment.send", true]);
});

/** A log that asks a bank, whose lookups a test can break. */
async function withBank(t, role, timings) {
  const desk = await open(t);
  const bank = { paid: [], error: undefined, pay: (amount) => ({ firstKey }) => bank.paid.push({ firstKey, amount }) && Promise.reject(new Error("504")) };
  const find = async ({ firstKey }) => {
    if (bank.error) throw bank.error;
    const records = bank.paid.filter((each) => each.firstKey === firstKey).map(({ amount }) => ({ id: "t1", state: "succeeded", amount, currency: "USD" }));
    return { records, time: new Date() };
  };
  const { url = desk.folder, token } = role === "an agent" ? await desk.serve() : {};
  const log = new Log(url, { token, providers: [{ name: "bank", find, flightTimeMs: 0, lookupLagMs: 0, ...timings }] });
  t.after(() => log.close());
  return { log, bank };
}

for (const role of ["an operator", "an agent"]) {
  test(`for ${role}, a lookup ends an unknown action and the pause`, async (t) => {
    const { log, bank } = await withBank(t, role);
    await assert.rejects(log.do(payment(), bank.pay(4200)), Unknown);
    bank.error = new Error("down");
    await assert.rejects(log.do(payment(), never), Unknown);
    bank.error = undefined;
    assert.equal((await log.do(payment({}, 1), () => "no longer paused")).status, "PROCEED");
    assert.equal((await log.do(payment(), never)).providerId, "t1");

    const { actionRef } = (await caught(log.do(payment({ scope: "more" }), bank.pay(9900)))).answer;
    await assert.rejects(log.do(payment({ scope: "more" }), never), Unknown);
    assert.equal((await log.reconcile(actionRef)).verdict, "mismatched");
    await log.close();
  });

  test(`for ${role}, a payment is missing only once it can no longer land`, async (t) => {
    const { log, bank } = await withBank(t, role, { keyLifetimeMs: 0 });
    assert.equal((await log.reconcile(await lose(log, payment({ scope: "long lease" })))).code, "too_early");
    const ref = await lose(log, payment({ leaseMs: 1000 }));
    await until(async () => (await log.reconcile(ref)).verdict === "missing");
    bank.error = new Error("down"); // with no key to guard it, the retry needs a second look
    assert.equal((await caught(log.do(payment(), never))).answer.code, "missing_unconfirmed");
    bank.error = undefined;
    assert.equal((await log.do(payment(), ({ number }) => number)).result, 2);
    await log.close();
  });
}

test("what a lookup cannot have meant is no absence", async (t) => {
  const log = await ThrowawayLog.create(t);
  const ref = await lose(log, payment());
  for (const found of [undefined, {}, [{ id: "t1", state: "paid" }]]) {
    log.ask({ name: "bank", find: () => found });
    assert.equal((await log.reconcile(ref)).code, "lookup_failed");
  }
});

test("a claim says why its lookup failed", async (t) => {
  const [log, warnings] = [await ThrowawayLog.create(t), warningsOf(t)];
  await lose(log, payment());
  log.ask({ name: "bank", find: () => Promise.reject(new Error("no such field")) });
  await assert.rejects(log.claim(payment()), Unknown);
  assert.match(warnings.join(), /no such field/);
});

for (const [leaves, refusal] of [["unknown", Unknown], ["pending", Pending]]) {
  test(`a throwaway log's crash can leave the action ${leaves}`, async (t) => {
    const log = await ThrowawayLog.create(t);
    let effects = 0;
    log.crash({ type: "payment.send", leaves });
    await log.do(intent({ type: "mail.send" }), () => {});
    await assert.rejects(log.do(intent(), (attempt) => attempt.confirm({ providerId: `t${++effects}` }), { failed: () => true }), Crash);
    await assert.rejects(log.do(intent(), never), refusal);
    assert.deepEqual([effects, (await log.find(intent())).providerId], [1, undefined]);
    log.ask({ name: "bank", find: () => [{ id: "t1", state: "succeeded" }] });
    assert.equal((await log.do(intent(), never)).providerId, "t1");
  });
}

test("a crash can come before the effect, and one that never came is an error", async () => {
  const log = await ThrowawayLog.create();
  log.crash({ before: true });
  await assert.rejects(log.do(intent(), never), Crash);
  log.crash();
  await assert.rejects(log.discard(), /no guarded function/);
});

test("the trace is passed on", async (t) => {
  const { log, seen } = await openRelay(t);
  const [inherited, span] = [`00-${"a".repeat(32)}-${"b".repeat(16)}-01`, { traceId: "c".repeat(32), spanId: "d".repeat(16), traceFlags: 1 }];
  await log.do(intent({ scope: "none" }), () => {});
  process.env.TRACEPARENT = inherited;
  context.setGlobalContextManager(new AsyncLocalStorageContextManager());
  t.after(() => delete process.env.TRACEPARENT && context.disable());
  await log.do(intent({ scope: "variable" }), () => {});
  await context.with(trace.setSpanContext(context.active(), span), () => log.do(intent({ scope: "span" }), () => {}));
  const own = `00-${span.traceId}-${span.spanId}-01`;
  assert.deepEqual(seen.map(({ traceparent }) => traceparent), [undefined, undefined, inherited, inherited, own, own]);
});

test("a child that is issued again is the same child", async (t) => {
  const [{ log }, owner] = [await open(t), generateKeyPairSync("ed25519").privateKey];
  await log.issue({ id: "top", agentId: "billing", currency: "USD", budget: 100 });
  const child = { parent: "top", agentId: "billing", task: "café <1>", currency: "USD", budget: 60 };
  const issued = [await log.issue(child), await log.issue(child)];
  await log.append({ kind: "control", control: "trust", target: hex(owner), role: "owner" });
  assert.equal(issued[0].mandate.id, issued[1].mandate.id);
  // To sign a child the client must name it, and it comes to the same name.
  await assert.rejects(log.issue(child, { owner }), /a new version of a mandate keeps its signer/);
});

test("a finding with another payment's id warns", async (t) => {
  const [{ log }, warnings] = [await open(t), warningsOf(t)];
  for (const scope of ["a", "b"]) {
    const seen = await log.settle((await log.claim(intent({ scope }))).claim, { status: "unknown" });
    await log.resolve(seen, { status: "succeeded", reason: "seen", providerId: "ch_1" });
  }
  assert.deepEqual(warnings.map((text) => text.includes("ch_1 already confirms")), [true]);
});
