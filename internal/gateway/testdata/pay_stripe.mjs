// Pays and refunds with Stripe's own SDK, and prints what came of each call.
import { createRequire } from "node:module";

const [modules, address, token] = process.argv.slice(2);
const Stripe = createRequire(`${modules}/`)("stripe");
const { hostname: host, port } = new URL(address);
const stripe = new Stripe(token, { host, port, protocol: "http", telemetry: false });
if (stripe.getApiField("host") !== "127.0.0.1" || String(stripe.getApiField("port")) !== port) {
  throw new Error("the SDK does not point at the gateway");
}

const pay = (amount, more) => stripe.paymentIntents.create({ amount, currency: "usd", confirm: true, customer: "cus_1", ...more });
const failure = (call) => call.then(() => "no error", (e) => `${e.statusCode} ${e.raw.code} ${e.headers["counterfoil-status"]}`);

const paid = await pay(4200);
const again = await pay(4200);
console.log(paid.status, again.id === paid.id, again.client_secret === paid.client_secret);
console.log(await failure(pay(4200, { description: "in other words" })));
const refund = await stripe.refunds.create({ payment_intent: paid.id });
console.log(refund.amount, (await stripe.refunds.create({ payment_intent: paid.id })).id === refund.id);
console.log(await failure(pay(100)));
console.log(await failure(pay(1000000, { customer: "cus_2" })));
console.log((await stripe.paymentIntents.retrieve(paid.id)).amount);
