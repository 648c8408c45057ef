import { type Members, snakeCased } from "./answer.js";
import { type Intent, request } from "./intent.js";
import { partsOf } from "./parts.js";
import { type Account, type Action, type Ledger, read, type Request, type State, type TrackRecord } from "./record.js";
import { route } from "./service.js";

/** Picks actions. A member that is left out matches every action. */
export interface Filter {
  states?: State[];
  agent?: string;
  type?: string;
  scope?: string;
  id?: string;
  task?: string;
  payee?: string;
  providerId?: string;
  /** With `until`, it bounds the time of the first claim. */
  since?: Date;
  until?: Date;
}

/** The log's methods that only read. An agent's token sees only that agent's own. */
export class Reading {
  /** Returns an action as it stands, or throws `NotFound`. */
  async action(ref: string): Promise<Action> {
    return read(await this.#get(["actions", ref]));
  }

  /** Returns the action that an intent names, if it was ever claimed. It claims nothing. */
  async find(intent: Intent): Promise<Action | undefined> {
    return read(await partsOf(this).service.find(request(intent).identity));
  }

  /** Yields the actions that match, newest first, a page at a time. */
  async *list(filter: Filter = {}): AsyncGenerator<Action> {
    const { states: state, agent: agentId, type: actionType, since, until, ...same } = filter;
    const query = snakeCased({ ...same, state, agentId, actionType, since: since?.toISOString(), until: until?.toISOString() });
    do {
      const page = await this.#get(["actions"], query);
      yield* read<Action[]>(page.actions);
      query.before = page.next;
    } while (query.before);
  }

  /** Returns the receipts about an action, in order, with the members that docs/spec/format.md gives. */
  async receipts(ref: string): Promise<Record<string, unknown>[]> {
    return (await this.#get(["actions", ref, "receipts"])).receipts as Members[];
  }

  /** Returns an action's arguments, result or reason. A request's are under its fingerprint. */
  async body(ref: string, digest: string): Promise<Uint8Array> {
    return this.#download(["actions", ref, "bodies", digest]);
  }

  /** Says what a task has done, left open, failed at and undone, for an agent that resumes it. */
  async ledger(task: string, options: { agent?: string } = {}): Promise<Ledger> {
    return read(await this.#get(["ledger"], { task, agent_id: options.agent }));
  }

  /** Returns each mandate with what is spent, held and left, newest first. */
  async mandates(options: { agent?: string } = {}): Promise<Account[]> {
    return read((await this.#get(["mandates"], { agent_id: options.agent })).mandates);
  }

  /** Returns the claims that wait for approval, oldest first. */
  async requests(options: { agent?: string } = {}): Promise<Request[]> {
    return read((await this.#get(["requests"], { agent_id: options.agent })).requests);
  }

  /** Returns an agent's track record, or throws `NotFound`. */
  async trackRecord(agent: string): Promise<TrackRecord> {
    return read(await this.#get(["track-record"], { agent_id: agent }));
  }

  /** Returns a packet of one action's evidence, which verifies offline. `bodies` adds arguments and result. */
  async prove(ref: string, options: { bodies?: boolean } = {}): Promise<Uint8Array> {
    return this.#download(["actions", ref, "packet"], { bodies: options.bodies });
  }

  /** Yields the whole log, ending with a checkpoint. It needs an auditor's token or an operator's. */
  export(): AsyncIterable<Uint8Array> {
    return partsOf(this).service.stream(route(["export"]));
  }

  /** Returns the log's name, size and root as a signed note. It needs an auditor's token or an operator's. */
  async checkpoint(): Promise<string> {
    return new TextDecoder().decode(await this.#download(["checkpoint"]));
  }

  /** Returns the log's first public key, as the line that `verify --key` reads. */
  async key(): Promise<string> {
    return new TextDecoder().decode(await this.#download(["key"])).trim();
  }

  #get(parts: string[], query?: Members): Promise<Members> {
    return partsOf(this).service.get(route(parts, query));
  }

  #download(parts: string[], query?: Members): Promise<Uint8Array> {
    return partsOf(this).service.download(route(parts, query));
  }
}
