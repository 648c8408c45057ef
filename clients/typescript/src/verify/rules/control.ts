// Receipts about the log itself: docs/spec/lifecycle.md, "Controls", "Anchors" and "Restores".
import { readHead, type Tree } from "../checkpoint.js";
import { need } from "../fault.js";
import type { Entry } from "../members.js";
import type { Books } from "./books.js";

type Order = (books: Books, r: Entry) => void;

function trust(books: Books, r: Entry): void {
  const key = r.target!;
  const giving = r.control === "trust";
  if (r.role === "owner" || r.role === "cosigner") return void books.trusted[r.role][giving ? "add" : "delete"](key);
  const agent = books.agent(r.agent_id!);
  need(agent.keys.has(key) !== giving, "repeated", giving ? "the agent already has this key" : "the agent does not have this key");
  agent.keys[giving ? "add" : "delete"](key);
  need(agent.keys.size <= 64, "too_large", "the agent has more than 64 keys");
  agent.signs = true;
}

const orders: Record<string, Order> = {
  revoke(books, r) {
    const mandate = books.mandates.get(r.target!);
    need(mandate, "no_mandate", "there is no such mandate to revoke");
    need(!r.by_agent || r.by_agent === mandate.receipt.by_agent, "bad_mandate", "the agent revokes a mandate that it did not issue");
    mandate.revoked = true;
  },
  release(books, r) {
    const agent = books.agent(r.target!);
    Object.assign(agent, { paymentsBound: false, allBound: false, signs: agent.keys.size > 0 });
  },
  freeze: (books, r) => (books.agent(r.target!).frozen = true),
  unfreeze: (books, r) => (books.agent(r.target!).frozen = false),
  trust,
  distrust: trust,
  require: (books) => (books.required = true),
  waive: (books) => (books.required = false),
  seal: (books) => (books.sealed = true),
  lift(books) {
    need(books.hold !== undefined, "repeated", "there is no hold to lift");
    books.hold = undefined;
  },
};

export const control: Order = (books, r) => orders[r.control!]!(books, r);

export function genesis(books: Books, r: Entry): void {
  Object.assign(books, { firstName: r.name, name: r.name, trial: !!r.watch });
  books.keys.push(r.key!);
}

export function rotation(books: Books, r: Entry): void {
  need(r.key !== books.keys.at(-1), "repeated", "the rotation is to the present key");
  books.keys.push(r.key!);
}

/** `past` is the tree of the receipts before this one. */
export function anchor(books: Books, r: Entry, past: Tree): void {
  const head = readHead(r.anchor!.checkpoint);
  need(head?.name === books.name && past.had(head), "bad_anchor", "the anchor's checkpoint is not of this log's past");
}

export function restore(books: Books, r: Entry, past: Tree): void {
  if (r.lost) {
    const head = readHead(r.lost);
    need(r.name !== books.name && head?.name === books.name && !past.had(head), "bad_restore", "the successor keeps the old name, or names no checkpoint that it lost");
    books.name = r.name!;
  }
  if (r.lost || !books.sealed) books.hold = r.seq;
  books.sealed = false;
}
