import { includes, readCheckpoint, signedBy, type Checkpoint } from "./checkpoint.js";
import { sum, unbase64 } from "./crypto.js";
import { need } from "./fault.js";
import { canonical, isObject, within, type Json, type Members } from "./json.js";
import type { Entry, Receipt } from "./members.js";
import { readEnvelope, type Envelope, type Signer } from "./receipt.js";
import type { Replay } from "./rules/replay.js";
import { packetMembers } from "./stream.js";

type Item = Envelope & { proof: Uint8Array[]; anchorProofs: Map<string, Uint8Array[]> };
type Checked = Item & { r: Entry };
export type Summary = Record<string, string>;

function shaped(holds: unknown): asserts holds {
  need(holds, "malformed", "this does not have the shape of a packet");
}

function readProof(proof: Json | undefined): Uint8Array[] {
  shaped(Array.isArray(proof));
  return proof.map((base64) => {
    const node = unbase64(base64);
    shaped(node?.length === 32);
    return node;
  });
}

function readItem(item: Json): Item {
  shaped(isObject(item) && within(item, "receipt", "sig", "proof", "anchor_proofs"));
  const { anchor_proofs: proofs = {} } = item;
  shaped(isObject(proofs));
  return { proof: readProof(item.proof), anchorProofs: new Map(Object.entries(proofs).map(([size, proof]) => [size, readProof(proof)])), ...readEnvelope(item) };
}

function bodyDigest(body: Json): string {
  shaped(isObject(body) && Object.keys(body).length === 1);
  const bytes = typeof body.text === "string" ? body.text : unbase64(body.base64);
  shaped(bytes !== undefined);
  return sum(bytes);
}

function summarize(items: Checked[]): Summary {
  const last = items.findLastIndex(({ r }) => r.attempt);
  const { r: a, hash } = items[last]!;
  const later = items.slice(last + 1).filter(({ r }) => r.kind === "finding" || (r.kind === "outcome" && r.authorization === hash));
  const hashes = new Set(later.map((item) => item.hash));
  const reports = later.map(({ r }) => r);
  const results = reports.filter((r) => r.result_digest);
  const review = Object.entries({
    approved: a.grant?.approval,
    cosigned: items.some(({ r }) => hashes.has(r.outcome ?? "")),
    reconciled: reports.some((r) => r.lookup && r.status !== "unknown"),
    resolved: reports.some((r) => r.kind === "finding" && !r.lookup),
  }).flatMap(([word, applies]) => (applies ? [word] : []));
  const { agent_id, action_type, scope, args_digest, id: request_id } = a.intent!;
  const { amount, currency, payee } = a.intent!.payment ?? {};
  const { inputs_digest, tool, tool_version, policy_id, policy_version } = a.context ?? {};
  return Object.fromEntries(Object.entries({
    agent_id, action_type, scope, request_id, amount_minor: a.grant?.amount ?? amount, currency, payee,
    last_status: (reports.findLast((r) => r.status !== "unknown") ?? reports[0])?.status,
    provider_id: reports.findLast((r) => r.provider_id)?.provider_id,
    decision: a.kind === "presumption" ? "presumed" : a.answer ? "watched" : (a.grant?.reason ?? "allowed"),
    review: review.join(",") || "none",
    mandate_id: a.grant?.mandate_id, mandate_version: a.grant?.version.toString(), tool, tool_version, policy_id, policy_version,
    agent_key: a.agent_signature?.key, action_ref: a.action_ref, idempotency_key: a.idempotency_key, args_digest, inputs_digest,
    result_digest: (results.find((r) => r.status === "succeeded" || r.status === "matched") ?? results.at(-1))?.result_digest,
  }).filter(([, value]) => value)) as Summary;
}

/** The check of one packet. */
export class Packet {
  /** Those that have passed so far. */
  readonly receipts: Entry[] = [];
  readonly #items: Item[];
  /** How many of the auditor's checkpoints the packet says nothing about. */
  unmatched = 0;
  #bodies: [string, string][];
  #anchors: Checkpoint[] = [];
  #first?: Receipt;
  #hashes = new Set<string>();
  /** Each mandate and approval so far, and whether a later grant has named it. */
  #named = new Map<string, boolean>();

  constructor(private packet: Members, private signer: Signer, private replay: Replay) {
    const { counterfoil_packet: version, summary, receipts, checkpoint, bodies = {} } = packet;
    need(!(Number.isInteger(version) && (version as number) > 1), "unsupported", "this verifier does not know the packet's version");
    shaped(version === 1 && within(packet, ...packetMembers) && Array.isArray(receipts) && typeof checkpoint === "string");
    shaped(isObject(summary) && Object.values(summary).every((value) => typeof value === "string") && isObject(bodies) && within(bodies, "args", "result"));
    this.#bodies = Object.entries(bodies).map(([name, body]) => [name, bodyDigest(body)]);
    this.#items = receipts.map(readItem);
  }

  check(held: Checkpoint[]): Summary {
    let seq = -1;
    const items = this.#items.map((item): Checked => {
      const r = this.signer.open(item);
      need(r.seq > seq, "bad_sequence", "a receipt is repeated or out of order");
      seq = r.seq;
      this.signer.admit(r, item);
      this.#place(r, item.hash);
      this.replay.add(r);
      this.#hashes.add(item.hash);
      this.receipts.push(r);
      return { ...item, r };
    });
    const checkpoint = this.signer.checkpoint(this.packet.checkpoint as string);
    for (const { r, leaf, proof, anchorProofs } of items) {
      const over = this.#anchors.filter((c) => c.size > r.seq);
      const anchored = over.every((c) => includes(c, r.seq, leaf, anchorProofs.get(`${c.size}`))) && new Set(over.map((c) => c.size)).size === anchorProofs.size;
      need(anchored && includes(checkpoint, r.seq, leaf, proof), "bad_proof", `no proof puts receipt ${r.seq} under the checkpoint`);
    }
    const first = this.#first;
    need(first && [...this.#named.values()].every(Boolean) && this.#anchors.every((c) => c.size > first.seq), "bad_packet", "the packet has no action, or a receipt that its action does not rest on");
    const summary = summarize(items);
    need(canonical(summary) === canonical(this.packet.summary), "bad_summary", "the summary does not follow from the receipts");
    for (const [name, digest] of this.#bodies) need(summary[`${name}_digest`] === digest, "bad_body", `the body ${name} does not match its digest`);
    this.signer.checkTrusted();
    for (const c of held) this.#compare(c, [checkpoint, ...this.#anchors]);
    return summary;
  }

  #place(r: Receipt, hash: string): void {
    if (r.key || r.lost) return;
    if (r.mandate || r.kind === "approval") return void this.#named.set(r.mandate ? `${r.mandate.version} ${r.mandate.id}` : hash, false);
    if (r.anchor && this.#anchors.length < 16) {
      const c = readCheckpoint(r.anchor.checkpoint);
      need(c && c.name === this.signer.name && c.size <= r.seq, "bad_anchor", "the anchor's checkpoint is not of this log's past");
      return void this.#anchors.push(c);
    }
    if (r.attempt === 1) this.#first ??= r;
    need(this.#first && r.action_ref === this.#first.action_ref && r.kind !== "refusal", "bad_packet", `receipt ${r.seq} has no place in the packet`);
    const missing = `receipt ${r.seq} names one that is left out`;
    need([r.authorization, r.saw, r.outcome].every((named) => !named || this.#hashes.has(named)), "bad_packet", missing);
    const { grant } = r;
    const mandates = grant ? [grant, ...(grant.ancestors ?? [])].map(({ version, mandate_id }) => `${version} ${mandate_id}`) : [];
    for (const name of [...mandates, grant?.approval, ...(grant?.other_approvals ?? [])]) {
      if (!name) continue;
      need(this.#named.has(name), "bad_packet", missing);
      this.#named.set(name, true);
    }
  }

  #compare(held: Checkpoint, own: Checkpoint[]): void {
    need(this.signer.history.some(({ name }) => name === held.name), "bad_checkpoint", "your checkpoint is of another log");
    const same = own.filter((c) => c.name === held.name && c.size === held.size);
    if (!same.length) return void this.unmatched++;
    need(signedBy(held, this.signer.keyAt(held.size)), "bad_checkpoint", "your checkpoint is not signed by this log");
    need(same.some((c) => c.root === held.root), "rewritten", "the log differs from your checkpoint");
  }
}
