// The rules that join receipts, written from docs/spec/lifecycle.md and docs/spec/version-2.md.
import { Tree } from "../checkpoint.js";
import { need } from "../fault.js";
import type { Entry } from "../members.js";
import type { Action, State } from "./action.js";
import { decide } from "./approval.js";
import { Books } from "./books.js";
import { claim } from "./claim.js";
import { anchor, control, genesis, restore, rotation } from "./control.js";
import { actionOf, dispatch, finding, note, outcome, rerun } from "./evidence.js";
import { issue } from "./mandate.js";

const mention = (books: Books, r: Entry): unknown => r.action_ref && actionOf(books, r);
const rules: Record<string, (books: Books, r: Entry, past: Tree) => void> = {
  genesis, rotation, control, anchor, restore, dispatch, outcome, finding, rerun,
  authorization: claim, presumption: claim, request: claim, mandate: issue, approval: decide,
  delivery: note, clearing: note, cosignature: note, replay: mention, refusal: mention, erasure: mention,
};

/** A log's receipts, judged one after another. */
export class Replay {
  /** The time of the last receipt, as of which states are reported. */
  time = "";
  /** Whether an agent that the auditor has keys for has a receipt that none of them signed. */
  disowned = false;
  readonly #books: Books;

  constructor(of: "export" | "packet", private agentKeys: Map<string, string[]>) {
    this.#books = new Books(of === "packet");
  }

  get trial(): boolean {
    return this.#books.trial;
  }

  get actions(): Action[] {
    return [...this.#books.byRef.values()];
  }

  /** `past` is the tree of the receipts before this one, which only an export has. */
  add(r: Entry, past = new Tree()): void {
    const books = this.#books;
    this.time = r.time;
    books.steady = Math.max(books.steady, Date.parse(r.time));
    need(!books.sealed || r.kind === "restore", "sealed", "the receipt follows a seal");
    need(!r.agent_signature || r.agent_signature.log === books.firstName, "bad_agent_signature", "the agent signed for another log");
    if (books.partial && !r.key && !r.action_ref) return;
    rules[r.kind]!(books, r, past);
    if (r.kind !== "authorization" && r.kind !== "outcome") return;
    const keys = this.agentKeys.get(actionOf(books, r).intent.agent_id);
    this.disowned ||= !!keys && !keys.includes(r.agent_signature?.key ?? "");
  }

  checkAgentKeys(): void {
    need(!this.disowned, "wrong_agent_key", "none of your keys for the agent signed its authorization or outcome");
  }

  counts(): Partial<Record<State, number>> {
    const counts: Partial<Record<State, number>> = {};
    for (const state of this.actions.map((action) => action.stateAt(this.time))) counts[state] = (counts[state] ?? 0) + 1;
    return counts;
  }
}
