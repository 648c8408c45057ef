// What a Log is made of. It is kept off the class, so that the adapters can reach it and callers cannot.

import type { Answer } from "./answer.js";
import type { Attempt } from "./attempt.js";
import { Call, type Flights, type Settings } from "./call.js";
import { Claim } from "./claim.js";
import { type Intent, request } from "./intent.js";
import { Lookups } from "./provider.js";
import { type Options, Service } from "./service.js";
import { Warnings } from "./warning.js";

export class Parts {
  readonly service: Service;
  readonly flights: Flights = new Map();
  readonly warnings = new Warnings();
  lookups: Lookups;

  constructor(location: string | undefined, options: Options) {
    this.service = new Service(location, options);
    this.lookups = new Lookups(this.service, options.providers ?? []);
  }

  claim(intent: Intent, former?: Intent): Claim {
    return new Claim(this.service, this.lookups, request(intent), former && request(former).identity);
  }

  run<T>(claim: Claim, fn: (attempt: Attempt) => T | PromiseLike<T>, settings: Settings<T>): Promise<Answer<T>> {
    return new Call(claim, settings).do(this.flights, fn);
  }
}

const attached = new WeakMap<object, Parts>();

export function attach(log: object, location: string | undefined, options: Options): void {
  attached.set(log, new Parts(location, options));
}

export function partsOf(log: object): Parts {
  const parts = attached.get(log);
  if (!parts) throw new TypeError("a Log was expected");
  return parts;
}
