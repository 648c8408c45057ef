// The stateful stand-in for Stripe, which must be on PATH as `stripe-standin`.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import Stripe from "stripe";

export const needsStandIn = { skip: spawnSync("stripe-standin").error && "stripe-standin is not on PATH" };

export function clientOf(url) {
  const { hostname: host, port } = new URL(url);
  const stripe = new Stripe("sk_test_fake", { host, port, protocol: "http", telemetry: false });
  assert.deepEqual([stripe.getApiField("host"), stripe.getApiField("port")], ["127.0.0.1", port]);
  return stripe;
}

export async function openStandIn(t) {
  const child = spawn("stripe-standin", { stdio: ["pipe", "pipe", "inherit"] });
  t.after(() => child.stdin.end());
  const { url } = JSON.parse((await once(child.stdout, "data"))[0]);
  const control = async (name, body) => (await fetch(`${url}/_${name}`, body && { method: "POST", body: JSON.stringify(body) })).json();
  return { url, stripe: clientOf(url), control };
}
