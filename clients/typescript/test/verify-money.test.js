import assert from "node:assert/strict";
import test from "node:test";
import { money } from "../dist/verify/money.js";

test("amounts are shown in ISO 4217's units, or left as units", () => {
  for (const [amount, currency, want] of [
    ["8449", "USD", "$84.49"], ["5", "EUR", "€0.05"], ["500", "JPY", "¥500"], ["125000", "IDR", "1,250.00 IDR"], ["1500", "KWD", "1.500 KWD"],
    ["900719925474099301", "USD", "$9,007,199,254,740,993.01"], ["10000", "USDC", "10000 units of USDC"], ["7", "XAU", "7 units of XAU"],
  ]) assert.equal(money(amount, currency), want);
});
