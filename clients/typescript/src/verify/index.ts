// A verifier of exports and packets, written from docs/format.md and docs/packet.md. It does not replay the rules.
import { readCheckpoint, type Checkpoint } from "./checkpoint.js";
import { Export } from "./export.js";
import { Fault, need } from "./fault.js";
import { readKey } from "./keys.js";
import { Packet, type Summary } from "./packet.js";
import { Signer } from "./receipt.js";
import { Objects, type Source } from "./stream.js";

export interface Options {
  /** The auditor's public keys, each as a C2SP verifier key, PEM, OpenSSH, JWK or hex. */
  keys?: string[];
  /** Signed checkpoints that the auditor got earlier. */
  checkpoints?: string[];
}

export interface Report {
  /** Only `valid` is a pass. `consistent` means that no key was given, so anyone could have made the file. */
  verdict: "valid" | "invalid" | "unchecked" | "consistent";
  code?: string;
  line?: number;
  message?: string;
  /** The rest is there when the verdict is `valid` or `consistent`. */
  log?: string;
  receipts?: number;
  /** A packet's summary, derived from its receipts. */
  summary?: Summary;
  notChecked?: string[];
}

const limits = [
  "The rules that join receipts, such as one success for an action, budgets and approvals. counterfoil-verify replays them.",
  "Whether a witness, time-stamp authority or blockchain really gave an anchor.",
];
const packetLimits = [
  "That none of the action's receipts is left out. Only an export shows that.",
  "That no later rotation retired the key.",
];

async function check(source: Source, signer: Signer, held: Checkpoint[]): Promise<Partial<Report>> {
  const objects = new Objects();
  const log = new Export(signer, [...held]);
  let packet: Packet | undefined;
  let start = 0;
  try {
    for await (const object of objects.read(source)) {
      start ||= objects.line;
      if ("counterfoil_packet" in object) packet = new Packet(object, signer);
      objects.closed = !!packet || log.add(object, objects.line);
    }
    if (packet) {
      objects.line = start;
      const summary = packet.check(held);
      const unmatched = packet.unmatched ? [`${packet.unmatched} of your checkpoints, which are of sizes that the packet does not prove.`] : [];
      return { receipts: packet.items.length, summary, notChecked: [...limits, ...packetLimits, ...unmatched] };
    }
    log.finish((line) => (objects.line = line));
  } catch (error) {
    if (error instanceof Fault) error.line ??= objects.line;
    throw log.fork() ?? error;
  }
  if (log.fork()) throw log.fork();
  const rewrite = held.length ? [] : ["That the key's holder has not rewritten or shortened the log. A checkpoint that you got earlier shows that."];
  return { receipts: log.tree.size, notChecked: [...limits, ...rewrite] };
}

/** Verifies an export or a packet at the chain level. A bad file or key gives a verdict, not an exception. */
export async function verify(source: Source, { keys = [], checkpoints = [] }: Options = {}): Promise<Report> {
  try {
    const signer = new Signer(keys.map(readKey));
    const held = checkpoints.flatMap((note) => readCheckpoint(`${note.replaceAll("\r\n", "\n").trim()}\n`) ?? []);
    const found = { ...(await check(source, signer, held.sort((a, b) => a.size - b.size))), log: signer.name };
    need(held.length === checkpoints.length, "unreadable", "one of your checkpoints cannot be read");
    if (keys.length) return { verdict: "valid", ...found };
    return { verdict: "consistent", code: "no_key", message: "the file agrees with itself, but without the log's key anyone could have made it", ...found };
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    const { code, line, message } = error;
    return { verdict: code === "unsupported" || code === "unreadable" ? "unchecked" : "invalid", code, line, message };
  }
}
