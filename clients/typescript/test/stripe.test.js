// Stripe's own package against the stateful stand-in.

import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { test } from "node:test";
import { Conflict, Failed, Unknown } from "counterfoil";
import { send } from "counterfoil/stripe";
import { caught, open } from "./desk.js";
import { clientOf, needsStandIn, openStandIn } from "./standin.js";

const intent = (cents) => ({
  agent: "support", type: "refund.send", scope: "order:7", id: "refund-7", args: null,
  payment: { amount: cents, currency: "USD", provider: "stripe" }, tagged: true,
});
const charge = { amount: 4200, currency: "usd", confirm: true, payment_method: "pm_card_visa" };

async function rig(t, ...faults) {
  const [desk, { stripe, control }] = [await open(t), await openStandIn(t)];
  const { ID: paid } = await control("objects", { Amount: 9000 });
  await control("faults", faults);
  const refund = (amount, options) => send(stripe, "refunds", { payment_intent: paid, amount }, options);
  return { ...desk, stripe, refund, refunds: async () => (await control("objects")).filter((each) => each.Reverses) };
}

test("a refund is tagged, confirmed and replayed", needsStandIn, async (t) => {
  const { log, refund, refunds, actions } = await rig(t);
  const guarded = log.guard(intent, refund);
  assert.deepEqual(await guarded(4200), await guarded(4200));
  const [[action], [made, another]] = [await actions(), await refunds()];
  assert.deepEqual([made.Ref, made.Key, made.ID, another], [action.action_ref, action.idempotency_key, action.provider_id, undefined]);
  assert.equal(action.confirmed.amount, "4200");
});

test("a 429 to the SDK's own resend lets no correction through", needsStandIn, async (t) => {
  const { log, refund, refunds, states } = await rig(t, "reply_lost", "rate_limited");
  const guarded = log.guard(intent, (cents) => refund(cents, { maxNetworkRetries: 0 }), { failed: (error) => error.statusCode === 429 });
  const error = await caught(guarded(4200));
  assert.deepEqual([error instanceof Unknown, error.cause.statusCode], [true, 429]);
  await assert.rejects(guarded(4500), Conflict);
  assert.deepEqual([(await refunds()).map((each) => each.Amount), await states()], [[4200], "unknown"]);
});

test("a lost reply is asked for again under its key", needsStandIn, async (t) => {
  const { log, refund, refunds } = await rig(t, "reply_lost", "reply_lost");
  const { id } = await log.guard(intent, refund)(4200);
  assert.deepEqual((await refunds()).map((each) => each.ID), [id]);
});

for (const [fault, thrown, status, code] of [
  ["rate_limited", "StripeRateLimitError", "failed", "rate_limit"],
  ["declines", "StripeCardError", "declined", "card_declined"],
  ["stored_500", "Unknown", "unknown", "stored_500"],
  ["needs_approval", "Unknown", "unknown", "approval_required"],
  ["gateway_504", "Unknown", "unknown", undefined],
  ["processing", "Unknown", "unknown", undefined],
]) {
  test(`${fault} is ${status}`, needsStandIn, async (t) => {
    const { log, stripe, receipts } = await rig(t, fault);
    const error = await caught(log.do(intent(4200), () => send(stripe, "paymentIntents", charge), { failed: () => true }));
    const [outcome] = await receipts("outcome");
    assert.deepEqual([error.type ?? error.name, outcome.status, outcome.code], [thrown, status, code]);
  });
}

test("a request that never left has failed", needsStandIn, async (t) => {
  const { log, refund, states } = await rig(t);
  const closed = net.createServer();
  await once(closed.listen(0, "127.0.0.1"), "listening");
  const stripe = clientOf(`http://127.0.0.1:${closed.address().port}`);
  await once(closed.close(), "close");
  await assert.rejects(log.do(intent(4200), () => send(stripe, "paymentIntents", charge)), { type: "StripeConnectionError" });
  await assert.rejects(log.do(intent(4200), () => refund(4200, { idempotencyKey: "mine" })), Failed);
  assert.equal(await states(), "failed");
});

for (const fault of ["rate_limited", "stored_500_paid", "none"]) {
  test(`after ${fault}, the function cannot overrule Stripe`, needsStandIn, async (t) => {
    const { log, refund, states } = await rig(t, fault);
    const overruling = () => refund(4200).then(() => Promise.reject(new Failed("the mail was not sent")), () => "sorry");
    await assert.rejects(log.do(intent(4200), overruling), Unknown);
    assert.equal(await states(), "unknown");
  });
}

test("the client secret is returned but not kept", needsStandIn, async (t) => {
  const { log, stripe } = await rig(t);
  const pay = log.guard(intent, async () => ({ paid: await send(stripe, "paymentIntents", charge) }));
  const [first, again] = [(await pay(4200)).paid, (await pay(4200)).paid];
  assert.deepEqual([Boolean(first.client_secret), again.id, again.client_secret], [true, first.id, null]);
});

test("only the authorized money is sent", needsStandIn, async (t) => {
  const { log, stripe, refund, refunds, states } = await rig(t);
  await assert.rejects(log.do(intent(4200), () => refund(420)), /is for 420 USD, but what is authorized is 4200 USD/);
  await assert.rejects(log.do(intent(4200), () => send(stripe, "paymentIntents", { ...charge, currency: "eur" })), Failed);
  assert.deepEqual([await refunds(), await states()], [[], "failed"]);
  await log.do(intent(4200), () => refund(undefined)); // Stripe would take no amount for the whole 9000
  assert.deepEqual((await refunds()).map((each) => each.Amount), [4200]);
});
