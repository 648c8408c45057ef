// An issuer's signed verdict on a claim: docs/spec/lifecycle.md, "Admission".
import { digest, signed, unbase64, utf8 } from "../crypto.js";
import { Fault, need } from "../fault.js";
import { isObject, parse, type Json, type Members } from "../json.js";
import type { Entry, Issuer } from "../members.js";
import type { Books } from "./books.js";

const code = "not_admitted";
const members = (value: Json | undefined): Members => (isObject(value) ? value : {});

function decode(part: string): Uint8Array {
  const bytes = /^[\w-]*$/.test(part) && unbase64(part.replaceAll("-", "+").replaceAll("_", "/").padEnd(Math.ceil(part.length / 4) * 4, "="));
  need(bytes, code, "the admission is not a compact JWS");
  return bytes;
}

function readObject(part: string): Members {
  try {
    return members(parse(new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(decode(part))));
  } catch {
    throw new Fault(code, "the admission does not hold acceptable JSON");
  }
}

/** Dollars in whole cents. It shifts the digits, because 0.29 times 100 is below 29 as a double. */
function cents(dollars: Json | undefined): bigint {
  need(typeof dollars === "number" && dollars >= 0, code, "the admission lacks a limit or an amount");
  const [, whole, fraction = "", exponent = "0"] = /^(\d+)(?:\.(\d+))?(?:e(.+))?$/.exec(String(dollars))!;
  const shift = Number(exponent) + 2 - fraction.length;
  const digits = BigInt(whole + fraction);
  return shift < 0 ? digits / 10n ** BigInt(-shift) : digits * 10n ** BigInt(shift);
}

/** Reports whether `time` is before an RFC 3339 date and time, which may have more digits than milliseconds. */
function before(time: string, end: Json | undefined): boolean {
  const [, clock, fraction = "", zone] = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[+-]\d\d:\d\d)$/.exec(typeof end === "string" ? end : "") ?? [];
  if (!clock || !new Date(`${clock}Z`).toJSON()?.startsWith(clock)) return false;
  const milliseconds = Math.ceil(Number(fraction.slice(0, 9).padEnd(9, "0")) / 1e6);
  return Date.parse(time) < Date.parse(clock + zone) + milliseconds;
}

/** Tests the claim's admission, and gives the sums that it allows and the nonce that it uses up. */
export function admit(books: Books, issuer: Issuer, agent: string, claim: Entry, fingerprint: string): { caps: bigint[]; nonce: string } {
  const [head, body, sig, extra] = (claim.admission ?? "").split(".");
  need(head && body && sig && extra === undefined, code, "the claim has no admission in three parts");
  need(issuer.keys.some((key) => signed(key, utf8(`${head}.${body}`), decode(sig))), code, "the issuer did not sign the admission");
  const [header, payload] = [readObject(head), readObject(body)];
  need(header.alg === "EdDSA" && !("crit" in header), code, "the admission's header is not plain EdDSA");

  const [verifier, subject_did] = payload.verifier_did ? [payload.verifier_did, payload.subject_did] : [members(payload.verifier).id, members(payload.subject).did];
  need(verifier === issuer.id && subject_did === (issuer.subject ?? agent), code, "the admission is from another issuer, or for another subject");
  const { verdict, dynamic_limit_usd } = members(payload.admission);
  need(verdict === "admit" && before(claim.time, payload.expires_at), code, "the verdict is not to admit, or has expired");
  const { amount_usd, charge_ref, nonce, binding_digest } = members(payload.binding);
  need(charge_ref === (claim.intent!.id ?? claim.intent!.scope) && typeof nonce === "string" && nonce, code, "the admission is for another charge");
  const caps = [cents(dynamic_limit_usd), cents(amount_usd)];
  need(binding_digest === digest({ amount_usd, charge_ref, nonce, subject_did }), code, "the admission's binding does not match its digest");
  const used = JSON.stringify([issuer.id, nonce]);
  need((books.nonces.get(used) ?? fingerprint) === fingerprint, code, "the nonce has admitted another action");
  return { caps, nonce: used };
}
