// Which of a guarded function's arguments name its action, and which calls warn.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { current, Failed, Invalid, Log, NotFound, Reversed, Unavailable, Unknown } from "counterfoil";
import { caught, exec, intent, never, open, warningsOf } from "./desk.js";

test("a payment named by all its arguments warns once", async (t) => {
  const [{ log }, warnings] = [await open(t), warningsOf(t)];
  const paying = (more) => log.guard(() => intent({ payment: { amount: 1, currency: "USD" }, ...more }), ({ memo }) => memo);
  const loose = paying();
  assert.deepEqual([await loose({ invoice: 1, memo: "a" }), await loose({ invoice: 1, memo: "b" })], ["a", "b"]);
  await paying({ id: "1" })({ memo: "c" });
  await paying({ args: null })({ memo: "d" });
  assert.deepEqual(warnings.map((text) => /\(invoice, memo\)/.test(text)), [true]);
});

test("the replay of another instance's call warns", async (t) => {
  const [{ log }, warnings] = [await open(t), warningsOf(t)];
  const account = {
    close: log.guard(() => intent(), function () { return this.name; }),
    named: log.guard(function () { return intent({ scope: this.name }); }, function () { return this.name; }),
  };
  const [ann, bob] = ["ann", "bob"].map((name) => ({ ...account, name }));
  assert.deepEqual([await ann.named(), await bob.named(), await ann.named(), await ann.close(), await ann.close()], ["ann", "bob", "ann", "ann", "ann"]);
  assert.deepEqual(warnings, []);
  assert.deepEqual([await bob.close(), await bob.close(), warnings.length], ["ann", "ann", 1]);
});

test("the replay of another closure's call warns", async (t) => {
  const [{ log }, warnings] = [await open(t), warningsOf(t)];
  const payer = (payee, more) => log.guard(() => intent(more), () => payee);
  const ann = payer("ann");
  assert.deepEqual([await ann(), await ann(), await payer("bob", { id: "1" })(), await payer("bob", { id: "1" })()], ["ann", "ann", "bob", "bob"]);
  assert.deepEqual(warnings, []);
  await payer("bob")();
  assert.match(warnings.join(), /another closure/);
});

test("a signal is obeyed, and is no argument", async (t) => {
  const { log } = await open(t);
  let runs = 0;
  const pay = log.guard(() => intent(), () => ++runs);
  const { signal } = new AbortController();
  assert.deepEqual([await pay("a"), await pay("a", signal), await pay("a", { signal })], [1, 1, 1]);
  await assert.rejects(pay("b", AbortSignal.abort()), { name: "AbortError" });
  await assert.rejects(pay("a", { signal, to: "bob" }), Invalid);
});

test("what the release stored is found", async (t) => {
  const { home } = await open(t);
  const data = fileURLToPath(new URL("../../testdata/", import.meta.url));
  await exec("sh", ["-c", 'mkdir "$1/old" && tar -xzf "$2" -C "$1/old"', "sh", home, join(data, "v0.1.0.tar.gz")]);
  const program = readFileSync(join(data, "calls.mjs"), "utf8");
  assert.equal((await exec(process.execPath, ["--input-type=module", "-e", program, join(home, "old/log")])).stdout, "");
});

test("a wrong reverses is invalid", async (t) => {
  const { log } = await open(t);
  for (const reverses of ["0".repeat(64), "ch_nothing"]) {
    const error = await caught(log.do(intent({ reverses }), never));
    assert.deepEqual([Invalid, Unavailable, NotFound, Failed].map((kind) => error instanceof kind), [true, true, true, false]);
  }
  assert.ok(!(new Unavailable() instanceof Invalid) && !(new NotFound() instanceof class extends Invalid {}));
});

test("a replay shows what was reversed", async (t) => {
  const [{ log }, warnings] = [await open(t), warningsOf(t)];
  const paying = (id, amount, more) => intent({ id, args: null, payment: { amount, currency: "USD", provider: "bank" }, ...more });
  await log.do(paying("charge", 4200), () => (current().confirm({ providerId: "ch_1" }), "paid"));
  const refund = await log.do(paying("refund", 1200, { reverses: "ch_1" }), () => {});
  const again = await log.do(paying("charge", 4200), never);
  assert.deepEqual([again.result, again.reversedAmount, again.reversedBy], ["paid", "1200", [refund.actionRef]]);
  assert.match(warnings.join(), /12\.00.*given back/);
  await assert.rejects(log.guard(() => paying("charge", 4200), never, { refuseReversed: true })(), Reversed);
});

test("after its window the same intent is a new action", async (t) => {
  const { log } = await open(t);
  const result = async (repeatAfterMs, n) => (await log.do(intent({ repeatAfterMs }), () => n)).result;
  assert.deepEqual([await result(3_600_000, 1), await result(3_600_000, 2), await sleep(10).then(() => result(5, 3))], [1, 1, 3]);
  await assert.rejects(result(0), Invalid);
});

test("a subclass that overrides do sees each guarded call", async (t) => {
  class Tenant extends Log {
    do(stated, ...rest) {
      return super.do({ ...stated, scope: "ann" }, ...rest);
    }
  }
  const { folder, actions } = await open(t);
  const log = new Tenant(folder);
  await log.guard(() => intent(), () => 1)().finally(() => log.close());
  assert.deepEqual((await actions()).map((action) => action.intent.scope), ["ann"]);
});

test("a returned HTTP error is no success", async (t) => {
  const { log, states } = await open(t);
  const error = await caught(log.do(intent(), () => new globalThis.Response("", { status: 503 })));
  assert.deepEqual([error instanceof Unknown, error.cause.cause.status, await states()], [true, 503, "unknown"]);
});
