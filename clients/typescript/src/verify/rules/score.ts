// An agent's track record in one currency: docs/spec/lifecycle.md, "The score".
import { least, most } from "./sum.js";

const tooLong = 10n ** 128n;

export class Score {
  #verified = 0n;
  #disputed = 0n;
  #stake = 10_000n;

  /** Adds a payment, or takes it out again. `verified` is what it has paid, if that earns anything. */
  count(sign: 1 | -1, amount: bigint, verified: bigint, disputed: boolean): void {
    if (amount >= tooLong) return;
    this.stake(amount);
    if (verified < tooLong) this.#verified += BigInt(sign) * least(amount, verified);
    if (disputed) this.#disputed += BigInt(sign) * amount;
  }

  stake(amount: bigint): void {
    if (amount < tooLong) this.#stake = most(this.#stake, amount);
  }

  get value(): number {
    return Number((100n * this.#verified) / (this.#verified + 10n * this.#disputed + 10n * this.#stake));
  }
}
