import assert from "node:assert/strict";
import { createHash, sign } from "node:crypto";
import { test } from "node:test";
import { Denied } from "counterfoil";
import { caught, intent, never, open, until } from "./desk.js";

const issue = ["mandate", "issue", "--agent=billing", "--currency=USD"];
const payment = { amount: 70, currency: "USD" };
const paid = () => "paid";

test("a denial names the limit, and upTo takes what is left", async (t) => {
  const { log, run } = await open(t);
  await run(...issue, "--id=ops", "--budget=100");
  await run(...issue, "--id=travel", "--budget=5000");
  await assert.rejects(log.do(intent({ payment }), never), Denied);
  await log.do(intent({ payment, mandate: "ops" }), paid);
  const { answer } = await caught(log.do(intent({ scope: "b", payment, mandate: "ops" }), never));
  assert.deepEqual([answer.code, answer.limit], ["over_limit", { mandate: "ops", name: "budget", left: "30" }]);

  const rest = intent({ scope: "b", payment: { ...payment, upTo: true }, mandate: "ops" });
  assert.equal((await log.do(rest, (attempt) => attempt.amount)).result, "30");
  assert.equal((await log.do(rest, never)).amount, "30");
});

test("waiting for approval", async (t) => {
  const { log, run, keyPair } = await open(t);
  const { privateFile, publicFile } = keyPair();
  await run(...issue, "--approve-above=10", "--approver", publicFile);
  const { answer } = await caught(log.do(intent({ payment, waitMs: 50 }), never));
  assert.equal(answer.code, "awaiting_approval");

  const waiting = log.do(intent({ scope: "b", payment, waitMs: 60_000 }), paid);
  const { request } = await until(async () => JSON.parse(await run("approve", "--json")).find((r) => r.request !== answer.request));
  await run("approve", request, "--key", privateFile, "--yes");
  assert.equal((await waiting).result, "paid");
});

test("admission", async (t) => {
  const { log, run, keyPair } = await open(t);
  const { privateKey, publicFile } = keyPair();
  await run(...issue, "--issuer=did:web:issuer.example", "--issuer-key", publicFile);
  const bound = { amount_usd: 1, charge_ref: "invoice:1", nonce: "n1", subject_did: "billing" };
  const verdict = {
    verifier_did: "did:web:issuer.example",
    subject_did: "billing",
    admission: { verdict: "admit", dynamic_limit_usd: 5 },
    binding: { ...bound, binding_digest: createHash("sha256").update(JSON.stringify(bound)).digest("hex") },
    expires_at: "2100-01-01T00:00:00Z",
  };
  const signed = [{ alg: "EdDSA" }, verdict].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  const admission = `${signed}.${sign(null, Buffer.from(signed), privateKey).toString("base64url")}`;

  assert.equal((await caught(log.do(intent({ payment }), never))).answer.code, "not_admitted");
  assert.equal((await log.do(intent({ payment, admission }), paid)).status, "PROCEED");
});
