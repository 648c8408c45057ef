import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { test } from "node:test";
import { Conflict, current, Declined, Failed, Invalid, Log, Pending, Skip, Unknown } from "counterfoil";
import { caught, intent, never, open, openRelay, throwing, until } from "./desk.js";

test("a retry gets the recorded result", async (t) => {
  const { log, actions } = await open(t);
  const keys = [];
  const pay = log.guard(
    ({ invoice, cents }) => intent({ scope: `invoice:${invoice}`, id: `${invoice}`, payment: { amount: BigInt(cents), currency: "usd" } }),
    async ({ invoice, cents }) => {
      await Promise.resolve();
      keys.push(current().idempotencyKey);
      current().confirm({ providerId: `ch_${invoice}`, amount: cents, currency: "usd", fee: 30 });
      return { paid: cents };
    },
  );
  assert.deepEqual(await pay({ invoice: 1, cents: 4200 }), { paid: 4200 });
  assert.deepEqual(await pay({ cents: 4200, invoice: 1 }, undefined), { paid: 4200 });
  const [action] = await actions();
  assert.deepEqual(keys, [action.idempotency_key]);
  assert.deepEqual([action.provider_id, action.confirmed], ["ch_1", { amount: "4200", currency: "USD", fee: "30" }]);
  await pay({ invoice: 2, cents: 4200 });
  assert.equal(new Set(keys).size, 2);
  assert.throws(current, /inside a guarded function/);
});

test("all arguments count unless some are chosen", async (t) => {
  const { log } = await open(t);
  const mailer = {
    sent: [],
    every: log.guard(() => intent({ scope: "all" }), function () { this.sent.push("every"); }),
    chosen: log.guard((to) => intent({ scope: "some", args: { to } }), function () { this.sent.push("chosen"); }),
  };
  for (const memo of ["a", "b"]) {
    await mailer.every("x", memo);
    await mailer.chosen("x", memo);
  }
  assert.deepEqual(mailer.sent, ["every", "chosen", "every"]);
  assert.throws(() => log.guard(intent, async function* () { yield; }), Invalid);
});

test("an unmarked error blocks the retry until it is resolved", async (t) => {
  const { log, run } = await open(t);
  const timeout = new Error("504");
  const error = await caught(log.do(intent(), throwing(timeout), { failed: async () => false, declined: (e) => e.raw.code }));
  assert.ok(error instanceof Unknown);
  assert.equal(error.cause, timeout);
  await assert.rejects(log.do(intent(), never), Unknown);
  await assert.rejects(log.do(intent({ scope: "other" }), throwing(undefined)), Unknown);

  await run("resolve", error.answer.actionRef, "--status=succeeded", "--reason=seen", "--provider-id=ch_9");
  await assert.rejects(log.guard(() => intent({ args: null }), never)(), (e) => e instanceof Skip && e.answer.providerId === "ch_9");
});

test("a definite failure blocks nothing, and only a decline changes the key", async (t) => {
  const { log } = await open(t);
  const yes = () => true;
  const cases = [[new Failed(), {}, 1], [new Error(), { failed: yes }, 1], [new Declined(), {}, 2], [new Error(), { failed: yes, declined: yes }, 2]];
  for (const [n, [error, marks, distinct]] of cases.entries()) {
    const [keys, same] = [new Set(), intent({ scope: `s${n}` })];
    const fail = (attempt) => keys.add(attempt.idempotencyKey) && Promise.reject(error);
    for (let i = 0; i < 2; i++) assert.equal(await caught(log.do(same, fail, marks)), error);
    assert.deepEqual((await log.do(same, (attempt) => [attempt.number, attempt.firstKey])).result, [3, [...keys][0]]);
    assert.equal(keys.size, distinct);
  }
});

test("the context is signed under the format's names", async (t) => {
  const { log, receipts } = await open(t);
  await log.do(intent({ context: { policy: "p", policyVersion: "2" } }), () => 1);
  assert.deepEqual((await receipts("authorization"))[0].context, { policy_id: "p", policy_version: "2" });
});

test("an inner failure is not definite for the outer action", async (t) => {
  const { log, states } = await open(t);
  await assert.rejects(log.do(intent(), () => log.do(intent({ scope: "inner" }), throwing(new Failed()))), Unknown);
  assert.equal(await states(), "failed,unknown");
});

test("a conflict names the fields", async (t) => {
  const { log } = await open(t);
  await log.do(intent({ id: "a", args: 1 }), () => 1);
  await assert.rejects(log.do(intent({ id: "a", scope: "other", args: 1 }), never), (e) => e instanceof Conflict && `${e.answer.fields}` === "scope");
});

test("past the lease it is unknown, and the late outcome stands", async (t) => {
  const { log, states } = await open(t);
  const slow = async ({ signal }) => {
    await until(async () => signal.aborted && (await states()) === "unknown");
    await assert.rejects(log.do(intent(), never), Unknown);
    return "late";
  };
  assert.equal((await log.do(intent({ leaseMs: 2000 }), slow)).result, "late");
  assert.equal((await log.do(intent(), never)).result, "late");
});

test("identical calls share the first one's failure, or its result", async (t) => {
  const { log } = await open(t);
  let runs = 0;
  const fifty = (fn) => Promise.allSettled(Array.from({ length: 50 }, () => log.do(intent(), fn)));
  assert.ok((await fifty(() => Promise.reject(new Declined(`${++runs}`)))).every(({ reason }) => reason.message === "1"));
  assert.ok((await fifty(() => ++runs)).every(({ value }) => value.result === 2));
});

test("another client is told PENDING, or waits", async (t) => {
  const { log, folder } = await open(t);
  const other = new Log(folder);
  let waiter;
  await log.do(intent(), async () => {
    await assert.rejects(other.do(intent(), never), Pending);
    waiter = other.do(intent({ waitMs: 60_000 }), never);
    return "paid";
  });
  assert.equal((await waiter).result, "paid");
  await other.close();
});

test("an abort inside the function is unknown", async (t) => {
  const { log, states } = await open(t);
  const caller = new AbortController();
  const hang = async ({ signal }) => {
    setImmediate(() => caller.abort());
    await once(signal, "abort");
    signal.throwIfAborted();
  };
  await assert.rejects(log.do(intent(), hang, { signal: caller.signal, failed: () => true }), { name: "AbortError" });
  assert.equal(await states(), "unknown");
});

test("an abort while claiming frees the action", async (t) => {
  const relay = await openRelay(t);
  const caller = new AbortController();
  relay.meddle = () => caller.abort();
  await assert.rejects(relay.log.do(intent(), never, { signal: caller.signal }), { name: "AbortError" });
  await until(async () => (await relay.desk.states()) === "failed");
});

test("arguments have the canonical digest", async (t) => {
  const { log, actions } = await open(t);
  for (const [args, canonical] of [
    [{ "\uff01": 1, "\ud83d\ude00": 2, n: "\u00e9<&>\u2028" }, '{"n":"\u00e9<&>\u2028","\ud83d\ude00":2,"\uff01":1}'],
    [[1e-6, 1e-7, 1.0, -0.0, 4.5, 1e21], "[0.000001,1e-7,1,0,4.5,1e+21]"],
    [["9007199254740992", "9007199254740993"], '["9007199254740992","9007199254740993"]'],
    [JSON.parse('{"__proto__":{"a":1}}'), '{"__proto__":{"a":1}}'],
    [false, "false"],
  ]) {
    const { actionRef } = await log.do(intent({ args }), () => {});
    const action = (await actions()).find((a) => a.action_ref === actionRef);
    assert.equal(action.intent.args_digest, createHash("sha256").update(canonical).digest("hex"));
  }
});

test("what JSON would change is refused with its path", async (t) => {
  const { log, actions } = await open(t);
  const loop = [];
  loop.push(loop);
  const odd = [NaN, Infinity, 2 ** 53, undefined, { a: undefined }, new Array(1), "\ud83d", { "\ud83d": 1 }, { [Symbol()]: 1 }];
  for (const value of [...odd, () => {}, { toJSON() {} }, loop]) {
    await assert.rejects(log.do(intent({ args: { cart: [0, value] } }), never), { name: "Invalid", message: /^args\.cart\[1\]/ });
  }
  const payments = [42.5, 2 ** 53, -1, "4.20", undefined].map((amount) => ({ payment: { amount, currency: "USD" } }));
  const large = [17, 25].map((size) => ({ args: "x".repeat(size << 20) }));
  for (const more of [...payments, ...large, { id: "" }, { id: undefined }, { args: undefined }, { leaseMs: 0 }, { amount: 1 }]) {
    await assert.rejects(log.do(intent(more), never), Invalid);
  }
  assert.deepEqual(await actions(), []);
});

test("a result that cannot be kept is still a success", async (t) => {
  const { log } = await open(t);
  const warnings = t.mock.method(process, "emitWarning", () => {});
  for (const [n, result] of [NaN, () => {}, "x".repeat(17 << 20)].entries()) {
    assert.ok(Object.is((await log.do(intent({ scope: `s${n}` }), () => result)).result, result));
    const again = await log.do(intent({ scope: `s${n}` }), never);
    assert.deepEqual([again.status, again.hasResult], ["SKIP", false]);
  }
  await log.do(intent(), (attempt) => (attempt.confirm({ amount: 42.5 }), "paid"));
  assert.equal((await log.do(intent(), never)).result, "paid");
  assert.equal(warnings.mock.callCount(), 3);
});

test("results are encoded and decoded", async (t) => {
  const { log } = await open(t);
  const price = log.guard(intent, () => 2n ** 70n, { encode: String, decode: BigInt });
  assert.deepEqual([await price(), await price()], [2n ** 70n, 2n ** 70n]);
  for (const [n, result] of [null, "", "42", "x".repeat(2 << 20)].entries()) {
    await log.do(intent({ scope: `s${n}` }), () => result);
    assert.ok((await log.do(intent({ scope: `s${n}` }), never)).result === result);
  }
});

test("the command line takes the same intent for the same action", async (t) => {
  const { log, run } = await open(t);
  await run("run", "--agent=billing", "--type=payment.send", "--scope=invoice:1", '--args={"n":1}', "--", "echo", "hi");
  assert.equal(await log.guard(() => intent(), never)({ n: 1 }), "hi\n");
});

test("a call inside its own action does not wait for itself", async (t) => {
  const { log } = await open(t);
  const again = () => log.do(intent(), never);
  const pay = async () => (await caught(log.do(intent({ scope: "another" }), again))).cause instanceof Pending;
  assert.equal((await log.do(intent({ leaseMs: 60_000 }), pay)).result, true);
});
