import { follows } from "./action.js";
import { readCheckpoint, signedBy, type Checkpoint } from "./checkpoint.js";
import { hash, hex, join, signed, unbase64, usable, utf8 } from "./crypto.js";
import { need } from "./fault.js";
import { canonical, isObject, type Members } from "./json.js";
import type { Entry, Receipt } from "./members.js";
import { known } from "./shape.js";

export type Envelope = { raw: Members; sig: Uint8Array; leaf: Uint8Array; hash: string };

export function readEnvelope({ receipt: raw, sig: base64 }: Members): Envelope {
  const sig = unbase64(base64);
  need(isObject(raw) && sig?.length === 64, "malformed", "this is not a receipt with a signature of 64 bytes");
  const bytes = utf8(canonical(raw));
  need(bytes.length <= 128 << 10, "too_large", "the receipt is larger than 128 KiB");
  const leaf = hash("\0", bytes);
  return { raw, sig, leaf, hash: hex(leaf) };
}

const signs = (key: unknown, e: Envelope): boolean => signed(key, join("counterfoil receipt v1\n", e.leaf), e.sig);

function endorses(r: Receipt): boolean {
  const draft = { ...r, seq: undefined, prev: undefined, time: undefined, actor: undefined, endorsement: undefined };
  return signed(r.endorsement?.key, join("counterfoil endorsement v1\n", hash(canonical(draft))), unbase64(r.endorsement?.sig));
}

function agentSigned(r: Receipt): boolean {
  const { key, sig, log, named } = r.agent_signature!;
  const { intent, context, attempt, grant, authorization, status, provider_id, confirmed, result_digest, code } = r;
  const said = intent ? { log, intent, context, attempt, mandate_id: named && grant?.mandate_id } : { log, authorization, status, provider_id, confirmed, result_digest, code };
  return (!named || !!grant) && signed(key, join("counterfoil agent v1\n", hash(canonical(said))), unbase64(sig));
}

/** The log's key and name, as the receipts so far have left them. */
export class Signer {
  key = "";
  name = "";
  readonly keys = new Set<string>();
  readonly history: { seq: number; key: string; name: string }[] = [];

  constructor(readonly trusted: string[]) {}

  /** Checks a receipt's signature, and all that it says by itself. */
  open(e: Envelope): Entry {
    const candidates = this.key ? [this.key] : this.trusted.length ? this.trusted : typeof e.raw.key === "string" && e.raw.key ? [e.raw.key] : [];
    const good = !candidates.length || candidates.some((key) => signs(key, e));
    need(good || this.key || !signs(e.raw.key, e), "wrong_key", "the log is signed by another key than yours");
    need(good || ![...this.keys].some((key) => signs(key, e)), "retired_key", "a retired key signed the receipt");
    need(good, "bad_signature", "the receipt was changed, or the log's key did not sign it");
    const r = known(e.raw) as unknown as Receipt;
    need(!r.preimage || follows(r.intent!, r.preimage, r.action_ref), "bad_digest", "the action_ref does not follow from the intent");
    need(!r.agent_signature || agentSigned(r), "bad_agent_signature", "the agent's signature is no good one over this receipt");
    need(!r.endorsement || endorses(r), "bad_endorsement", "the endorsement is no good signature");
    return { ...r, hash: e.hash };
  }

  /** Checks that a receipt is this log's, and follows it if it hands the log over. */
  admit(r: Receipt, e: Envelope): void {
    need((r.kind === "genesis") === !this.key && (r.seq === 0) === !this.key, "bad_genesis", "the genesis is missing or repeated");
    need(this.key || (usable(r.key!) && signs(r.key, e)), "bad_genesis", "the genesis is not signed by the key that it names");
    need(!r.endorsement || r.name === this.name, "bad_endorsement", "the endorsement is for another log");
    need(!r.key || r.key === this.key || !this.keys.has(r.key), "retired_key", "the rotation returns to a retired key");
    if (!r.key && !r.lost) return;
    this.keys.add((this.key = r.key ?? this.key));
    this.name = r.name!;
    this.history.push({ seq: r.seq, key: this.key, name: this.name });
  }

  keyAt(size: number): string {
    return this.history.findLast(({ seq }) => seq < size)!.key;
  }

  genuine(c: Checkpoint): boolean {
    return c.name === this.name && signedBy(c, this.key);
  }

  checkpoint(note: string): Checkpoint {
    need(this.key, "bad_genesis", "there is no genesis");
    const c = readCheckpoint(note);
    need(c && this.genuine(c), "bad_checkpoint", "the checkpoint is ill formed, or not signed by the log");
    return c;
  }

  checkTrusted(): void {
    need(this.trusted.every((key) => this.keys.has(key)), "wrong_key", "one of your keys signed nothing here: it is not this log's, or the file is older than the rotation to it");
  }
}
