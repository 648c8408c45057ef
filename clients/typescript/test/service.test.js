import assert from "node:assert/strict";
import { chmodSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Invalid, Log, Pending, Unavailable, Unknown } from "counterfoil";
import { caught, exec, intent, never, open, openRelay } from "./desk.js";

const paid = () => "paid";

function agent(folder, code, env) {
  const prelude = `import { Log } from "counterfoil"; const log = new Log(${JSON.stringify(folder)}), intent = ${JSON.stringify(intent())};`;
  return exec(process.execPath, ["--input-type=module", "-e", prelude + code], { cwd: import.meta.dirname, env: { ...process.env, ...env } });
}

test("lost replies are asked for again", async (t) => {
  const relay = await openRelay(t);
  relay.meddle = (path) => relay.seen.filter((seen) => seen.path === path).length === 1 && "drop";
  assert.equal((await relay.log.do(intent(), paid)).status, "PROCEED");
  assert.equal((await relay.log.do(intent(), never)).status, "SKIP");
  const [first, again, later] = relay.seen.filter(({ path }) => path === "/v1/claims").map(({ secret }) => secret);
  assert.ok(first === again && again !== later);
  assert.equal((await relay.desk.receipts("outcome")).length, 1);
});

test("a busy service is asked again", async (t) => {
  const relay = await openRelay(t);
  const replies = [[503, "<html>"], [429, "{}", { "Retry-After": "0" }]];
  relay.meddle = () => replies.pop();
  assert.equal((await relay.log.do(intent(), paid)).result, "paid");
});

test("only an authorization runs the function", async (t) => {
  const relay = await openRelay(t);
  const redirect = [307, "", { Location: `${relay.url}/elsewhere` }];
  for (const reply of [redirect, [200, "<html>"], [200, '{"status":"PROCEED"}'], [409, '{"status":"PROCEED"}'], [409, '{"status":"LATER"}']]) {
    relay.meddle = () => reply;
    await assert.rejects(relay.log.do(intent(), never), Unavailable);
  }
  assert.deepEqual(relay.seen.map(({ path }) => path), Array(5).fill("/v1/claims"));
});

test("an outcome that was not recorded is unknown", async (t) => {
  const relay = await openRelay(t);
  t.mock.method(process, "emitWarning", () => {});
  relay.meddle = (path) => path.endsWith("/outcome") && [403, ""];
  await assert.rejects(relay.log.do(intent(), paid), (error) => error instanceof Unknown && error.answer.result === "paid");
});

test("without the guard nothing runs", async (t) => {
  const relay = await openRelay(t);
  const mistyped = join(relay.desk.home, "mistyped");
  relay.meddle = () => "drop";
  for (const [log, message] of [
    [relay.log, /cannot reach/],
    [new Log(relay.upstream, { token: "wrong" }), /401/],
    [new Log(mistyped), /mistyped/],
    [new Log(mistyped, { binary: mistyped }), /PATH/],
  ]) {
    await assert.rejects(log.do(intent(), never), { name: "Unavailable", message });
    await log.close();
  }
  assert.ok(!existsSync(mistyped));
  for (const where of ["", "ftp://localhost", "http://u:secret@localhost", "http://localhost:x", "postgres:/u:secret@h", "password=secret"]) {
    assert.throws(() => new Log(where), Invalid);
  }
});

test("TLS", async (t) => {
  const { home, serve } = await open(t);
  const [cert, key] = [join(home, "cert.pem"), join(home, "tls.pem")];
  const request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split(" ");
  await exec("openssl", [...request, "-keyout", key, "-out", cert]);
  const { url, token } = await serve("--tls-cert", cert, "--tls-key", key);
  await assert.rejects(new Log(url, { token }).do(intent(), never), { name: "Unavailable", message: /certificate/ });
  const log = new Log(`${url}/`, { token: `${token}\r\n`, ca: readFileSync(cert, "utf8") });
  assert.equal((await log.do(intent(), paid)).status, "PROCEED");
});

test("a program exits without close, and a proxy in its environment sees nothing", async (t) => {
  const relay = await openRelay(t);
  const env = { NODE_USE_ENV_PROXY: "1", HTTP_PROXY: relay.url, http_proxy: relay.url, NO_PROXY: "", no_proxy: "" };
  const { stdout } = await agent(relay.desk.folder, "console.log((await log.do(intent, () => 1)).status)", env);
  assert.deepEqual([stdout, relay.seen], ["PROCEED\n", []]);
});

test("a database's URL goes to the sidecar, and its password into no message", async (t) => {
  const { home } = await open(t);
  const error = await caught(new Log(`postgres://u:secret@/payments?host=${home}`).do(intent(), never));
  assert.ok(error instanceof Unavailable);
  assert.match(error.message, /PGSQL/);
  assert.doesNotMatch(error.message, /secret/);
});

test("a sidecar that dies is replaced", async (t) => {
  const { home, folder } = await open(t);
  const binary = join(home, "noting");
  writeFileSync(binary, '#!/bin/sh\necho $$ >"$0.pid"\nexec counterfoil "$@"\n');
  chmodSync(binary, 0o700);
  const pid = () => Number(readFileSync(`${binary}.pid`, "utf8"));
  const log = new Log(folder, { binary });
  assert.equal((await log.do(intent(), () => process.kill(pid(), "SIGKILL") && "paid")).result, "paid");
  assert.equal((await log.do(intent(), never)).result, "paid");
  await log.close();
  assert.throws(() => process.kill(pid(), 0), { code: "ESRCH" });
});

test("a killed agent is not run again", async (t) => {
  const { log, folder } = await open(t);
  assert.equal((await caught(agent(folder, "await log.do(intent, () => process.kill(process.pid, 9))"))).signal, "SIGKILL");
  await assert.rejects(log.do(intent(), never), Pending);
});
