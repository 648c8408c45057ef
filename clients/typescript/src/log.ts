import type { Answer } from "./answer.js";
import type { Attempt } from "./attempt.js";
import { type Handling, isGenerator } from "./call.js";
import { Invalid, Skip } from "./error.js";
import { Guarded } from "./function.js";
import type { Intent } from "./intent.js";
import { attach, partsOf } from "./parts.js";
import type { Options } from "./service.js";
import type { Warnings } from "./warning.js";
import { Writing } from "./writing.js";

/** What `guard` adds to the handling. It goes through `do`, since a subclass that overrides that must still see each call. */
const fromGuard = Symbol("guard");
interface FromGuard {
  [fromGuard]?: { former?: Intent; warnings: Warnings };
}

/** A log, by its folder or the URL of its database or service. */
export class Log extends Writing {
  /**
   * Given a folder or a database, the first call starts the binary to serve it, and that
   * process ends with this one. `location` defaults to $COUNTERFOIL_LOG.
   */
  constructor(location?: string, options: Options = {}) {
    super();
    attach(this, location ?? (process.env.COUNTERFOIL_LOG || undefined), options);
  }

  /**
   * Runs `fn` at most once for an intent, whatever crashes, retries or races.
   *
   * It resolves only if the action has succeeded: just now (the answer's status is
   * "PROCEED") or earlier ("SKIP"). `Failed`, `Declined` and the errors that `failed`
   * and `declined` pick are thrown as they are, and the next call proceeds. Any other
   * error is thrown as the cause of `Unknown`, and every retry throws `Unknown` until
   * the action is resolved. The outcome is recorded even after `signal` aborts.
   */
  async do<T>(
    intent: Intent,
    fn: (attempt: Attempt) => T | PromiseLike<T>,
    handling: Handling<T> & { signal?: AbortSignal } = {},
  ): Promise<Answer<T>> {
    refuseGenerator(fn);
    const parts = partsOf(this);
    const { former, warnings = parts.warnings } = (handling as FromGuard)[fromGuard] ?? {};
    return parts.run(parts.claim(intent, former && { ...intent, args: former.args }), fn, { ...handling, warnings });
  }

  /**
   * Wraps a function so that each call runs as under `do`. `intent` gets the same arguments
   * and `this`. A replay gives the recorded result, or throws `Skip` if the log holds none.
   */
  guard<A extends unknown[], T>(
    intent: (...args: NoInfer<A>) => Intent,
    fn: (...args: A) => T | PromiseLike<T>,
    handling: Handling<T> = {},
  ): (...args: A) => Promise<T> {
    refuseGenerator(fn);
    const guarded = new Guarded(intent, fn.name);
    const run: Log["do"] = (...call) => this.do(...call);
    return async function (this: unknown, ...args: A): Promise<T> {
      const { intent, former, signal, unnamed } = guarded.describe(this, args);
      const settings = { signal, ...handling, [fromGuard]: { former, warnings: guarded.warnings } };
      const answer = await run(intent, () => fn.apply(this, args), settings);
      guarded.noteReceiver(this, intent, answer);
      if (unnamed) guarded.noteClosure(fn, answer);
      return resultOf(answer);
    };
  }

  /** Drops idle connections and stops any process that it started. A later call starts afresh. */
  close(): Promise<void> {
    return partsOf(this).service.close();
  }
}

export function resultOf<T>(answer: Answer<T>): T {
  if (!answer.hasResult) throw new Skip(answer);
  return answer.result as T;
}

function refuseGenerator(fn: unknown): void {
  if (isGenerator(fn)) throw new Invalid("a generator cannot be guarded, because it returns before it has acted");
}
