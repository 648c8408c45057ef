// The agent's own signature on its claims and outcomes. The key never leaves this process.
// What is signed is worked out here, and not taken from the log, whose key holder it is meant to bind.

import { createHash, createPrivateKey, type KeyObject } from "node:crypto";
import { readFileSync } from "node:fs";
import type { Members } from "./answer.js";
import { checkedKey, currency, type Signer, signedBy } from "./endorsement.js";
import { Invalid } from "./error.js";
import { canonical } from "./verify/json.js";

const sum = (data: string | Buffer): string => createHash("sha256").update(data).digest("hex");

export function signerOf(given: string | Signer | false | undefined): Signer | undefined {
  const path = process.env.COUNTERFOIL_AGENT_KEY;
  if (given === undefined) return path ? readKey(path, "COUNTERFOIL_AGENT_KEY") : undefined;
  if (typeof given === "string") return readKey(given, "agentKey");
  return given === false ? undefined : checkedKey(given, "agentKey: ");
}

/** No message shows the path, in case the key itself was given in its place. */
function readKey(path: string, setting: string): Signer {
  let text: string | undefined, key: KeyObject;
  try {
    text = readFileSync(path, "utf8");
    key = createPrivateKey(text);
  } catch (error) {
    if (text === undefined) throw new Invalid(`${setting}: cannot read the key's file: ${(error as { code?: string }).code}`);
    const cure = text.includes("OPENSSH PRIVATE KEY") ? "; Node reads no OpenSSH key, so make one with 'openssl genpkey -algorithm ed25519'" : "";
    throw new Invalid(`${setting}: the file must hold a private key in PKCS#8, with no passphrase${cure}`);
  }
  return checkedKey(key, `${setting}: `);
}

export function signature(key: Signer, log: string, said: Members): Members {
  return { ...signedBy(key, "counterfoil agent v1", { ...said, log }), log, ...("mandate_id" in said && { named: true }) };
}

/** A receipt leaves out whatever is empty. */
export function filled(members: unknown): Members {
  const says = (value: unknown): boolean => Boolean(value) && (typeof value !== "object" || Object.keys(value as object).length > 0);
  return Object.fromEntries(Object.entries(members ?? {}).filter(([, value]) => says(value)));
}

/** Returns a claim's intent as the log will record it. */
export function intentOf(claim: Members): Members {
  const { agent_id, action_type, scope, id, reverses } = claim;
  const payment = filled(claim.payment);
  return filled({
    ...{ agent_id, action_type, scope, id },
    args_digest: "args" in claim && sum(canonical(claim.args)),
    payment: filled({ ...payment, currency: currency(payment.currency) }),
    // A provider's id stands as its digest, until the log has found its action.
    reverses: reverses && (refOf(reverses) ?? sum(String(reverses))),
  });
}

/** Tells an intent that the claim stands for, so that the log gets no signature on any other. */
export function couldName(claim: Members, asked: Members): boolean {
  const own: Members = { agent_id: asked.agent_id, ...intentOf(claim) }; // left empty, it is the token's
  if (own.reverses && asked.reverses && !refOf(claim.reverses)) own.reverses = asked.reverses;
  const repeat = claim.repeat_after_ms && asked.id !== own.id ? /#repeat-[1-9]\d*$/.exec(String(asked.id)) : null;
  if (repeat) own.id = String(own.id ?? sum(canonical(own)).slice(0, 32)) + repeat[0];
  return canonical(asked) === canonical(own);
}

function refOf(text: unknown): string | undefined {
  return /^[0-9a-f]{64}$/.exec(String(text).trim().toLowerCase())?.[0];
}

/** Returns what is signed of an outcome, as the log will record it. */
export function reported(claim: string, outcome: Members): Members {
  const { status, provider_id, code, result_base64: stored } = outcome;
  const given = filled(outcome.confirmed);
  const time = given.time && new Date(String(given.time)).toJSON();
  if (time === null) throw new Invalid("confirmed.time: give a time in RFC 3339");
  const confirmed = filled({ ...given, currency: currency(given.currency), converted_currency: currency(given.converted_currency), time });
  const result_digest = stored ? sum(Buffer.from(String(stored), "base64")) : outcome.result_digest;
  return filled({ authorization: refOf(claim), status, provider_id, confirmed, result_digest, code });
}
