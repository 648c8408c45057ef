// A signature on a draft by an approver's or an owner's key, which never leaves the caller.

import { createHash, createPublicKey, KeyObject, sign } from "node:crypto";
import { type Members, snakeCased } from "./answer.js";
import { Invalid } from "./error.js";
import { minorUnits } from "./intent.js";
import { canonical } from "./verify/json.js";

// A mandate with any of these is signed as a receipt of version 2.
const version2 = ["parent", "may_delegate", "delegates", "approvals", "hold_similar_ms", "similar_margin", "similar_by"];

/** An Ed25519 private key, as node:crypto's KeyObject. It is given by shape, so that a program needs no @types/node. */
export interface Signer {
  readonly type: string;
  readonly asymmetricKeyType?: string;
}

export function checkedKey(key: Signer, setting = ""): Signer {
  if (key instanceof KeyObject && key.type === "private" && key.asymmetricKeyType === "ed25519") return key;
  throw new Invalid(`${setting}an Ed25519 private key was expected`);
}

/** The purpose keeps a signature of one kind from passing for another. */
export function signedBy(signer: Signer, purpose: string, said: Members): { key: string; sig: string } {
  const key = checkedKey(signer) as KeyObject;
  const digest = createHash("sha256").update(canonical(said)).digest();
  const signature = sign(null, Buffer.concat([Buffer.from(`${purpose}\n`), digest]), key);
  const { x = "" } = createPublicKey(key).export({ format: "jwk" });
  return { key: Buffer.from(x, "base64url").toString("hex"), sig: signature.toString("base64") };
}

export function endorsed(draft: Members, logName: string, key: Signer): Members {
  const named = { ...draft, v: version2.some((name) => name in Object(draft.mandate)) ? 2 : 1, name: logName };
  return { ...named, endorsement: signedBy(key, "counterfoil endorsement v1", named) };
}

/** The log writes a code of three letters in upper case. */
export function currency(code: unknown): unknown {
  return typeof code === "string" && /^[a-z]{3}$/i.test(code) ? code.toUpperCase() : code;
}

const amounts = ["min_amount", "max_amount", "budget", "period_budget", "approve_above"];

/** Spells a mandate or a tier as the log will, since that is what an owner signs. */
export function terms(mandate: object): Members {
  const spelled = snakeCased(mandate);
  for (const [name, value] of Object.entries(spelled)) {
    if (amounts.includes(name)) spelled[name] = minorUnits(value, name);
    else if (!value || (Array.isArray(value) && value.length === 0)) {
      throw new Invalid(`${name}: it is empty, which would read as no limit; leave it out if that is meant`);
    } else if (name === "currency") spelled[name] = currency(value);
    else if (name === "tiers") spelled[name] = (value as object[]).map(terms);
  }
  return spelled;
}
