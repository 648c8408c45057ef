import { digest, sum, utf8 } from "./crypto.js";
import { need } from "./fault.js";
import { canonical, isObject, parse, type Members } from "./json.js";
import type { Intent, Preimage } from "./members.js";
import { isIntent, isTimestamp } from "./shape.js";

const pct = (text: string): string =>
  Array.from(utf8(text), (b) => (b === 0x25 || b < 0x20 || b > 0x7e ? `%${b.toString(16).toUpperCase().padStart(2, "0")}` : String.fromCharCode(b))).join("");
const given = ({ action_type, agent_id, scope }: Intent, timestamp: string): Preimage => ({ action_type, agent_id, scope, timestamp });
const derived = (i: Intent, timestamp: string): Preimage => ({ action_type: pct(i.action_type), agent_id: pct(i.agent_id), scope: `${pct(i.scope)}#${digest(i)}`, timestamp });
const inDomain = (p: Preimage): boolean => /^\p{ASCII}*$/u.test(p.action_type + p.agent_id + p.scope) && p.scope !== "" && isTimestamp(p.timestamp);

export const follows = (intent: Intent, preimage: Preimage, ref: unknown): boolean =>
  inDomain(preimage) && digest(preimage) === ref && [derived, given].some((form) => digest(form(intent, preimage.timestamp)) === ref);

export const idempotencyKey = (fingerprint: string, declines: number): string => (declines ? sum(`${fingerprint}:${declines}`) : fingerprint).slice(0, 32);

/** Each step from a caller's intent to its names, as the conformance kit asks for them. */
export function nameAction({ args, time, timestamp, ...rest }: Members): Record<string, unknown> {
  const args_canonical = typeof args === "string" ? canonical(parse(args, "bad_receipt")) : undefined;
  const intent = structuredClone(rest) as Members & Intent;
  if (args_canonical) intent.args_digest = sum(args_canonical);
  if (isObject(intent.payment) && typeof intent.payment.currency === "string") {
    intent.payment.currency = intent.payment.currency.replace(/^[a-zA-Z]{3}$/, (code) => code.toUpperCase());
  }
  need(isIntent(intent), "bad_receipt", "the intent has a member of the wrong type");
  const preimage = timestamp ? given(intent, timestamp as string) : derived(intent, time as string);
  need(inDomain(preimage), "OUT_OF_PROFILE_DOMAIN", "the tuple is outside action-ref v1's domain");
  const fingerprint = digest(intent);
  return {
    args_canonical, intent_canonical: canonical(intent), preimage_canonical: canonical(preimage), fingerprint, action_ref: digest(preimage),
    idempotency_keys: [0, 1, 2].map((declines) => idempotencyKey(fingerprint, declines)),
  };
}
