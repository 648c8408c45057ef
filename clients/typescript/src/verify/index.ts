// A verifier of exports and packets, written from the specification in docs/ and sharing no code with the Go verifier.
import { readCheckpoint, type Checkpoint } from "./checkpoint.js";
import { Export } from "./export.js";
import { Fault, need } from "./fault.js";
import { readKey } from "./keys.js";
import { Packet, type Summary } from "./packet.js";
import { Signer } from "./receipt.js";
import type { State } from "./rules/action.js";
import { Replay } from "./rules/replay.js";
import { standing, type Standing } from "./standing.js";
import { Objects, type Source } from "./stream.js";

export interface Options {
  /** The auditor's public keys, each as a C2SP verifier key, PEM, OpenSSH, JWK or hex. */
  keys?: string[];
  /** Signed checkpoints that the auditor got earlier. */
  checkpoints?: string[];
  /** Public keys by `agent_id`. One of an agent's must have signed each of its authorizations and outcomes, whatever the log trusts. */
  agentKeys?: Record<string, string[]>;
}

export interface Report {
  /** Only `valid` is a pass. `consistent` means that no key was given, so anyone could have made the file, or that it is of a trial log. */
  verdict: "valid" | "invalid" | "unchecked" | "consistent";
  code?: string;
  line?: number;
  message?: string;
  /** The rest is there when the verdict is `valid` or `consistent`. */
  log?: string;
  receipts?: number;
  /** How many actions are in each state, as of the last receipt. */
  actions?: Partial<Record<State, number>>;
  /** Set for a trial log, which enforced nothing. */
  trial?: true;
  /** A packet's summary, derived from its receipts. */
  summary?: Summary;
  /** What a packet's receipts add up to. */
  action?: Standing;
  notChecked?: string[];
}

const limits = ["Whether a witness, time-stamp authority or blockchain really gave an anchor."];
const packetLimits = [
  "The rules that involve other actions, such as pauses, budgets and approvals. Only an export shows those.",
  "That none of the action's receipts is left out. Only an export shows that.",
  "That no later rotation retired the key.",
];

async function check(source: Source, signer: Signer, held: Checkpoint[], agentKeys: Map<string, string[]>): Promise<Partial<Report>> {
  const objects = new Objects();
  let replay = new Replay("export", agentKeys);
  const log = new Export(signer, replay, [...held]);
  const replayed = (): Partial<Report> => ({ actions: replay.counts(), ...(replay.trial && { trial: true }) });
  let packet: Packet | undefined;
  let summary: Summary | undefined;
  let start = 0;
  try {
    for await (const object of objects.read(source)) {
      start ||= objects.line;
      if ("counterfoil_packet" in object) packet = new Packet(object, signer, (replay = new Replay("packet", agentKeys)));
      objects.closed = !!packet || log.add(object, objects.line);
    }
    if (packet) {
      objects.line = start;
      summary = packet.check(held);
    } else log.finish((line) => (objects.line = line));
  } catch (error) {
    if (error instanceof Fault) error.line ??= objects.line;
    throw log.fork() ?? error;
  }
  if (log.fork()) throw log.fork();
  if (packet) {
    replay.checkAgentKeys();
    const unmatched = packet.unmatched ? [`${packet.unmatched} of your checkpoints, which are of sizes that the packet does not prove.`] : [];
    return { receipts: packet.receipts.length, ...replayed(), summary, action: standing(replay.actions[0]!, packet.receipts), notChecked: [...packetLimits, ...limits, ...unmatched] };
  }
  const rewrite = held.length ? [] : ["That the key's holder has not rewritten or shortened the log. A checkpoint that you got earlier shows that."];
  return { receipts: log.tree.size, ...replayed(), notChecked: [...limits, ...rewrite] };
}

/** Verifies an export or a packet, and replays its rules. A bad file or key gives a verdict, not an exception. */
export async function verify(source: Source, { keys = [], checkpoints = [], agentKeys = {} }: Options = {}): Promise<Report> {
  try {
    const signer = new Signer(keys.map(readKey));
    const held = checkpoints.flatMap((note) => readCheckpoint(`${note.replaceAll("\r\n", "\n").trim()}\n`) ?? []);
    const agents = new Map(Object.entries(agentKeys).map(([agent, texts]) => [agent, texts.map(readKey)]));
    const found = { ...(await check(source, signer, held.sort((a, b) => a.size - b.size), agents)), log: signer.name };
    need(held.length === checkpoints.length, "unreadable", "one of your checkpoints cannot be read");
    if (!keys.length) return { verdict: "consistent", code: "no_key", message: "the file agrees with itself, but without the log's key anyone could have made it", ...found };
    if (found.trial) return { verdict: "consistent", code: "trial_log", message: "this is a trial log, which lets every claim proceed: it is no evidence that a rule was kept", ...found };
    return { verdict: "valid", ...found };
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    const { code, line, message } = error;
    return { verdict: code === "unsupported" || code === "unreadable" ? "unchecked" : "invalid", code, line, message };
  }
}
