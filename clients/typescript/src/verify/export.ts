import { readCheckpoint, signedBy, Tree, type Checkpoint } from "./checkpoint.js";
import { Fault, need } from "./fault.js";
import { within, type Members } from "./json.js";
import { readEnvelope, type Signer } from "./receipt.js";
import type { Replay } from "./rules/replay.js";

const foreign = "your checkpoint is not signed by this log";
const newer = "your checkpoint is longer than this export, and not by its last key and name: the export may be older than a key rotation or a restore";
const shorter = "the log is shorter than your checkpoint";

/** The check of one export, fed an object at a time. */
export class Export {
  readonly tree = new Tree();
  #prev = "0".repeat(64);
  #forks: { held: Checkpoint; line: number }[] = [];
  #firstLine = 0;
  #lossLine = 0;
  #lastLine = 0;

  /** `ahead` is the auditor's checkpoints that are not yet reached, by size. */
  constructor(private signer: Signer, private replay: Replay, private ahead: Checkpoint[]) {}

  /** Reports whether the object was the closing checkpoint. */
  add(object: Members, line: number): boolean {
    if (within(object, "checkpoint") && typeof object.checkpoint === "string" && object.checkpoint) {
      const c = this.signer.checkpoint(object.checkpoint);
      need(c.size <= this.tree.size, "cut_short", "the export has fewer receipts than its checkpoint");
      need(c.size === this.tree.size && this.tree.had(c), "bad_checkpoint", "the checkpoint is not of these receipts");
      this.#lastLine = line;
      return true;
    }
    need(within(object, "receipt", "sig"), "malformed", "this is neither an envelope nor a checkpoint");
    const e = readEnvelope(object);
    const r = this.signer.open(e);
    need(r.seq === this.tree.size, "bad_sequence", "a receipt is missing, repeated or out of order");
    need(r.prev === this.#prev, "bad_link", "prev is not the hash of the receipt before");
    this.signer.admit(r, e);
    this.replay.add(r, this.tree);
    this.replay.checkAgentKeys();
    this.#prev = e.hash;
    this.#firstLine ||= line;
    this.tree.add(e.leaf);
    const lost = r.lost && readCheckpoint(r.lost);
    if (lost) this.#declare(lost, line);
    while (this.ahead[0]?.size === this.tree.size) {
      const held = this.ahead.shift()!;
      this.#checkGenuine(held);
      if (!this.tree.had(held)) this.#forks.push({ held, line });
    }
    return false;
  }

  #checkGenuine(held: Checkpoint, why?: string): void {
    need(held.name === this.signer.name, "bad_checkpoint", why ?? "your checkpoint is of another log", this.#firstLine);
    need(this.signer.genuine(held), "bad_checkpoint", why ?? foreign);
  }

  #declare(lost: Checkpoint, line: number): void {
    const kept = (c: Checkpoint): boolean => {
      const gone = c.name === lost.name && signedBy(c, this.signer.keyAt(c.size)) && (c.size < lost.size || (c.size === lost.size && c.root === lost.root));
      if (gone) this.#lossLine ||= line;
      return !gone;
    };
    this.#forks = this.#forks.filter(({ held }) => kept(held));
    this.ahead = this.ahead.filter(kept);
    const other = this.ahead.find((c) => c.name === lost.name);
    if (other) throw signedBy(other, this.signer.key) ? new Fault("rollback", shorter) : new Fault("bad_checkpoint", foreign);
  }

  /** Steps 11 to 13. A fault with no line of its own is on the line that this gives `onLine`. */
  finish(onLine: (line: number) => void): void {
    need(this.#lastLine, "cut_short", "the export ends without a checkpoint");
    onLine(this.#lastLine);
    this.signer.checkTrusted();
    if (this.ahead[0]) this.#checkGenuine(this.ahead[0], newer);
    need(!this.ahead[0], "rollback", shorter);
    need(!this.#lossLine, "declared_loss", "a restore says that receipts under your checkpoint are gone", this.#lossLine);
  }

  /** A fork outranks any other result. */
  fork(): Fault | undefined {
    return this.#forks[0] && new Fault("rewritten", "the log differs from your checkpoint", this.#forks[0].line);
  }
}
