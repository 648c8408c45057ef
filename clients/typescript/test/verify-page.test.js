// Drives the committed verify.html, from disk, in headless Chromium ($CHROMIUM, or chromium on PATH).
import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import test from "node:test";
import { gzipSync } from "node:zlib";

const chromium = process.env.CHROMIUM ?? "chromium";

/** Opens a tab and gives a function that sends it DevTools commands. */
async function openTab(t, folder) {
  const flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync", "remote-debugging-pipe", `user-data-dir=${folder}/profile`];
  if (process.getuid?.() === 0) flags.push("no-sandbox");
  const browser = spawn(chromium, flags.map((flag) => `--${flag}`), { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"] });
  const exited = once(browser, "exit");
  let pending = "", id = 0;
  browser.stdio[4].setEncoding("utf8").on("data", (data) => {
    const messages = (pending + data).split("\0");
    pending = messages.pop();
    for (const message of messages.map((text) => JSON.parse(text))) browser.emit(message.method ?? `answer ${message.id}`, message);
  });
  const send = async (method, params, sessionId) => {
    browser.stdio[3].write(`${JSON.stringify({ id: ++id, method, params, sessionId })}\0`);
    const [{ result, error }] = await once(browser, `answer ${id}`);
    assert.equal(error ?? result.exceptionDetails, undefined);
    return result;
  };
  t.after(async () => {
    void send("Browser.close");
    await exited;
    rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
  });
  const { targetId } = await send("Target.createTarget", { url: "about:blank" });
  const { sessionId } = await send("Target.attachToTarget", { targetId, flatten: true });
  return (method, params) => send(method, params, sessionId);
}

test("the page shows what a file proves, and refuses an edited one", { skip: !!spawnSync(chromium, ["--version"]).error, timeout: 120_000 }, async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "verify-page-"));
  const counterfoil = (...args) => execFileSync("counterfoil", args, { encoding: "utf8", stdio: "pipe", env: { ...process.env, COUNTERFOIL_LOG: join(folder, "log") } });
  const key = counterfoil("init");
  counterfoil("run", "--agent", "billing", "--type", "payment.send", "--scope", "<b>invoice</b>", "--id", "1042", "--amount", "8449", "--currency", "USD", "--", "echo", "paid");
  const log = counterfoil("export");
  const prove = () => counterfoil("prove", /"action_ref":"(\w+)"/.exec(log)[1]);
  const packet = prove();
  spawnSync("counterfoil", ["settle", /"authorization":"(\w+)"/.exec(log)[1], "--status", "failed", "--log", join(folder, "log")]);
  const disputed = prove();
  const kit = (name) => {
    const read = (file) => readFileSync(new URL(`../../../fixtures/kit/chain/${file}`, import.meta.url));
    const { file, keys, agent_keys } = JSON.parse(read(`${name}.json`));
    return { file: read(file), key: keys[0], agentKey: agent_keys?.billing[0] };
  };

  const send = await openTab(t, folder);
  const run = async (expression) => (await send("Runtime.evaluate", { expression, awaitPromise: true })).result.value;
  const until = async (expression) => {
    while (!(await run(`!!(${expression})`))) await new Promise((next) => setTimeout(next, 20));
  };
  await send("Page.navigate", { url: new URL("../../../internal/service/console/static/verify.html", import.meta.url).href });
  await until("document.readyState === 'complete' && document.forms[0]");
  async function check(bytes, pasted, agents = "") {
    writeFileSync(join(folder, "evidence.json"), bytes);
    await run(`document.forms[0].reset(); document.getElementById("key").value = ${JSON.stringify(pasted)}; document.getElementById("agents").value = ${JSON.stringify(agents)}`);
    const { result } = await send("Runtime.evaluate", { expression: "document.getElementById('file')" });
    await send("DOM.setFileInputFiles", { objectId: result.objectId, files: [join(folder, "evidence.json")] });
    await run("document.querySelector('button').click()");
    await until("document.querySelector('.verdict')");
    return run("document.getElementById('result').innerText");
  }

  assert.match(await check(packet.replaceAll('"8449"', '"8450"'), key), /^Invalid.*bad_signature/s);
  assert.match(await check(packet, ""), /^Consistent, but not proven/);
  assert.match(await check(packet, "no key"), /^Could not be checked/);
  assert.match(await check(gzipSync(log), key), /^Valid.*Succeeded\s+1/s);
  assert.match(await check(packet, key), /^Valid.*Succeeded: \$84\.49.*<b>invoice<\/b>.*word, unsigned.*Not checked.*rules/s);

  const signed = kit("packet-v2-signed");
  assert.match(await check(signed.file, signed.key), new RegExp(`agent’s signature.*Outcome signed by\\s+${signed.agentKey}.*Not compared`, "s"));
  assert.doesNotMatch(await check(signed.file, signed.key, `billing=${signed.agentKey}`), /Invalid|Could not|Not compared/);
  assert.match(await check(signed.file, signed.key, `billing=${key}`), /^Invalid.*wrong_agent_key/s);
  assert.match(await check(signed.file, signed.key, signed.agentKey), /^Could not be checked.*AGENT=KEY/s);
  const trial = kit("v2-trial");
  assert.match(await check(trial.file, trial.key), /^A trial log: no evidence/);

  const shown = await check(disputed, key);
  assert.match(shown, /Disputed: \$84\.49.*Disputed since\s+\d{4}-\d\d-\d\d.*Vouched for by\s+Nobody/s);
  assert.doesNotMatch(shown, /succeeded|minor/i);
  assert.equal(await run("document.querySelectorAll('#result b').length"), 0);
  if (!process.env.COUNTERFOIL_SCREENSHOTS) return;
  for (const [value, width] of [["light", 1000], ["dark", 390]]) {
    await send("Emulation.setEmulatedMedia", { features: [{ name: "prefers-color-scheme", value }] });
    await send("Emulation.setDeviceMetricsOverride", { width, height: 1500, deviceScaleFactor: 1, mobile: false });
    writeFileSync(join(process.env.COUNTERFOIL_SCREENSHOTS, `verify-${value}.png`), (await send("Page.captureScreenshot")).data, "base64");
  }
});
