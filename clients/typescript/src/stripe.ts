/**
 * Sends a request to Stripe from inside a guarded function, and records what its answer proves.
 * What each of Stripe's answers means is known to the log's service alone, so all callers sort them alike.
 */

import { setTimeout as sleep } from "node:timers/promises";
import type Stripe from "stripe";
import type { Members } from "./answer.js";
import { currentAuthorization } from "./attempt.js";
import { CounterfoilError, Failed } from "./error.js";
import { Warnings } from "./warning.js";

type Kind = "paymentIntents" | "charges" | "refunds" | "transfers" | "payouts";
type Create<K extends Kind> = Stripe[K]["create"];

/** The members of the SDK's errors and replies that are read here. */
interface Heard {
  type?: string;
  statusCode?: number;
  headers?: Record<string, unknown>;
  raw?: Members;
  detail?: { code?: string };
}

const usualResends = 2;
const pauseMs = 500;
const neverConnected = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"];
const warnings = new Warnings();

/**
 * Creates an object under the attempt's key and tag, and returns it only if Stripe has finished it.
 * Stripe's errors are thrown as they are, and the guard needs no `failed` or `declined`.
 */
export async function send<K extends Kind>(
  stripe: Stripe,
  kind: K,
  params: NonNullable<Parameters<Create<K>>[0]>,
  options: Stripe.RequestOptions = {},
): Promise<Awaited<ReturnType<Create<K>>>> {
  const { attempt, sends } = currentAuthorization();
  if (options.idempotencyKey || Object.keys((options as Heard).headers ?? {}).some((name) => /^idempotency-key$/i.test(name))) {
    throw new Failed("nothing was sent to Stripe: send sets the idempotency key, so give none");
  }
  const due = await sends.priced("stripe", params);
  if (sends.status === "succeeded") throw new CounterfoilError("nothing more was sent to Stripe: an action is one payment, so guard each on its own");
  if (!sends.findable) warnings.once("tag", 'give the intent tagged: true and provider: "stripe", or a lost reply needs a person');
  const key = attempt.idempotencyKey;
  const metadata = { ...params.metadata, counterfoil_action_ref: attempt.actionRef, counterfoil_key: attempt.firstKey };
  const tagged = { ...params, ...(due && { amount: due }), metadata };
  const resource = stripe[kind] as unknown as { create(params: object, options: object): Promise<{ lastResponse: Heard }> };

  // The SDK's own retries are off, but it still resends after a reset. So its requests are counted as they leave.
  const count = (request: { idempotency_key?: string }): void => void (request.idempotency_key === key && sends.count++);
  stripe.on("request", count);
  try {
    for (let resends = options.maxNetworkRetries ?? usualResends; ; resends--) {
      if (attempt.signal.aborted) throw new Failed("nothing more was sent to Stripe: the lease is over, or the caller has left");
      sends.begin();
      let created;
      try {
        created = await resource.create(tagged, { ...options, idempotencyKey: key, maxNetworkRetries: 0 });
      } catch (error) {
        const heard = error as Heard;
        if (neverConnected.includes(String(heard.detail?.code))) sends.count--;
        if (resends > 0 && worthResending(heard) && (await sleep(pauseMs, true)) && !attempt.signal.aborted) continue;
        await sends.refused("stripe", reply(heard, { error: heard.raw }), error);
        throw error;
      }
      await sends.answered("stripe", reply(created.lastResponse, created), created);
      return created as Awaited<ReturnType<Create<K>>>;
    }
  } finally {
    stripe.off("request", count);
  }
}

/** Under the same key, another request gets the first one's answer. */
function worthResending({ type, headers }: Heard): boolean {
  return type === "StripeConnectionError" || headers?.["stripe-should-retry"] === "true";
}

function reply({ statusCode, headers = {} }: Heard, body: object): Members {
  const texts = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, String(value)]));
  return statusCode ? { status: statusCode, headers: texts, body: JSON.stringify(body) } : {};
}
