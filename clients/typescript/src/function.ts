// A guarded function: which of its arguments name the action.

import type { Answer } from "./answer.js";
import { Invalid } from "./error.js";
import { counting, type Intent } from "./intent.js";
import { isPlainObject, plain } from "./value.js";
import { Warnings } from "./warning.js";

/** What a framework passes after a tool's input. It describes the run, and differs on each retry. */
interface Run {
  signal?: unknown;
  /** The tool call's id. */
  event?: unknown;
  /** What the application has attached, such as its user. */
  attached?: unknown;
}

type Loose = Record<string, unknown> & { toolCall?: { id?: unknown; callId?: unknown } };

/** Each tells by their shape the arguments that one framework adds, and takes as many as that does. */
const frameworks: Record<string, (first: Loose, second?: Loose) => Run | false> = {
  "Vercel AI SDK": (o) =>
    typeof o.toolCallId === "string" && Array.isArray(o.messages) && { signal: o.abortSignal, event: o.toolCallId, attached: o.context ?? o.experimental_context },
  "OpenAI Agents": (context, details) =>
    context.constructor?.name === "RunContext" && { signal: details?.signal, event: details?.toolCall?.callId, attached: context.context },
  LangChain: (config) =>
    "recursionLimit" in config && "metadata" in config && { signal: config.signal, event: config.toolCall?.id, attached: config.context },
  "MCP SDK": (extra) => typeof extra.sendNotification === "function" && { signal: extra.signal, attached: extra.authInfo },
  "a signal": (o) => (o instanceof AbortSignal ? { signal: o } : Object.keys(o).length === 1 && o.signal instanceof AbortSignal && { signal: o.signal }),
};

/** A call, read. */
export interface Described {
  intent: Intent;
  /** The intent that version 0.1 made of the same call, if that was another. */
  former?: Intent;
  signal?: AbortSignal;
  /** The intent has no id and has not chosen its args, so only the call's arguments tell it from another. */
  unnamed?: boolean;
}

// How many actions' receivers and closures are remembered.
const maxReceivers = 1000;

/** The function that ran each of the latest actions. Two closures of one function have the same source. */
const runners = new Map<string | undefined, { source: string; fn: WeakRef<object> }>();

export class Guarded<A extends unknown[]> {
  readonly warnings = new Warnings();
  readonly #intent: (...args: A) => Intent;
  readonly #name: string;
  readonly #receivers = new Map<string | undefined, WeakRef<object>>();

  constructor(intent: (...args: A) => Intent, name: string) {
    this.#intent = intent;
    this.#name = name || "a guarded function";
  }

  describe(receiver: unknown, args: A): Described {
    const stated = this.#intent.apply(receiver, args);
    const [own, run] = split(args);
    const event = typeof run?.event === "string" && run.event ? { context: { event: run.event, ...stated.context } } : {};
    const intent = { ...counting(stated, own), ...event };
    const signal = run?.signal instanceof AbortSignal ? run.signal : undefined;
    if ("args" in stated) return { intent, signal };
    if (!("id" in stated)) this.#warn(intent, run);
    return { intent, former: run && formerly(stated, args), signal, unnamed: !("id" in stated) };
  }

  /** Warns if an answer is the replay of what another closure did. What a closure captures cannot be read. */
  noteClosure(fn: object, answer: Answer): void {
    const [first, source] = [runners.get(answer.actionRef), Function.prototype.toString.call(fn)];
    if (answer.status === "SKIP" && first?.source === source && first.fn.deref() !== fn) {
      this.warnings.once(
        "closure",
        `${this.#name} did not run, and gave the result of another closure (action ${answer.actionRef}): ` +
          "what it captures is no part of the action. Name that in the intent's id or args",
      );
    }
    if (first) return;
    if (runners.size >= maxReceivers) runners.delete(runners.keys().next().value);
    runners.set(answer.actionRef, { source, fn: new WeakRef(fn) });
  }

  /** Warns if an answer is the replay of what another instance did. */
  noteReceiver(receiver: unknown, intent: Intent, answer: Answer): void {
    if (typeof receiver !== "object" || receiver === null || "id" in intent) return;
    const first = this.#receivers.get(answer.actionRef);
    if (first && first.deref() !== receiver) {
      this.warnings.once(
        "receiver",
        `${this.#name} did not run on this instance, and gave another's result: \`this\` is no part of the action. Name it in the intent's id or args`,
      );
    }
    if (this.#receivers.size >= maxReceivers) this.#receivers.clear();
    if (!first) this.#receivers.set(answer.actionRef, new WeakRef(receiver));
  }

  #warn({ payment, args }: Intent, run: Run | undefined): void {
    const counted = isPlainObject(args) ? Object.keys(args) : (args as unknown[]).map((_, i) => `argument ${i + 1}`);
    if (payment && counted.length > 0) {
      this.warnings.once(
        "payment",
        `${this.#name} is a payment with no id or args, so all its arguments count (${counted.join(", ")}) ` +
          "and a retry that changes one of them pays again. Give its intent an id, or choose the args",
      );
    }
    if (Object.keys(run?.attached ?? {}).length > 0) {
      this.warnings.once(
        "context",
        `the context that the framework gives ${this.#name} is no part of the action, so the same call for another user ` +
          "gets the first one's result and does not run. Name what matters in the intent's id or args",
      );
    }
  }
}

function split(args: unknown[]): [own: unknown[], run?: Run] {
  for (let at = 1; at < args.length; at++) {
    const [first, second] = args.slice(at) as (Loose | undefined)[];
    if (typeof first !== "object" || first === null) continue;
    for (const read of Object.values(frameworks)) {
      const run = args.length - at <= read.length && read(first, second);
      if (run) return [args.slice(0, at), run];
    }
  }
  return [args];
}

/** Version 0.1 counted the framework's arguments too, in the rare case that JSON could hold them. */
function formerly(stated: Intent, args: unknown[]): Intent | undefined {
  const former = counting(stated, args);
  try {
    plain(former.args, "args");
    return former;
  } catch (error) {
    if (error instanceof Invalid) return undefined;
    throw error;
  }
}
