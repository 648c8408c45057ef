// The recipes of docs/agents/temporal.md, on Temporal's dev server. $TEMPORAL_MODULES is a node_modules with its SDK.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import net from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { open, until } from "./desk.js";
import { needsStandIn, openStandIn } from "./standin.js";

const modules = process.env.TEMPORAL_MODULES;
const here = (path) => fileURLToPath(new URL(path, import.meta.url));

const providers = `
import { appendFileSync, existsSync } from "node:fs";
import { Declined } from "counterfoil";
import { clientOf } from ${JSON.stringify(here("standin.js"))};

export const stripe = clientOf(process.env.COUNTERFOIL_STRIPE_URL);
stripe.on("response", ({ path }) => path === process.env.DIE_AFTER && process.kill(process.pid, "SIGKILL"));
export const airline = {
  async book() {
    if (existsSync("full")) throw new Declined("no seat");
    appendFileSync("done.txt", "booked ");
  },
};
export const mailer = { send: async () => appendFileSync("done.txt", "mailed ") };
`;

const worker = `
import { NativeConnection, Worker } from "@temporalio/worker";
import { charge } from "./payments.mjs";
import * as trips from "./trips.mjs";

const connection = await NativeConnection.connect({ address: process.env.ADDRESS });
const options = { connection, taskQueue: "shop", activities: { charge, ...trips }, maxCachedWorkflows: 0 };
await (await Worker.create({ ...options, workflowBundle: { codePath: "bundle.js" } })).run();
`;

async function freePort() {
  const server = net.createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Saves the page's files, beside the packages that they import. */
function install(home) {
  const blocks = readFileSync(here("../../../docs/agents/temporal.md"), "utf8").split(/```(?:js)?\n/);
  for (const first of ["// payments.mjs", "// trips.mjs", "// workflows.js"]) {
    writeFileSync(join(home, first.slice(3)), blocks.find((block) => block.startsWith(first)));
  }
  writeFileSync(join(home, "providers.mjs"), providers);
  writeFileSync(join(home, "worker.mjs"), worker);
  mkdirSync(join(home, "node_modules"));
  symlinkSync(here(".."), join(home, "node_modules/counterfoil"));
  symlinkSync(join(modules, "@temporalio"), join(home, "node_modules/@temporalio"));
  return createRequire(join(home, "worker.mjs"));
}

test("Temporal", { skip: needsStandIn.skip || (!modules && "TEMPORAL_MODULES is not set"), timeout: 400_000 }, async (t) => {
  const started = [];
  t.after(() => Promise.all(started.map((child) => child.exitCode ?? child.signalCode ?? (child.kill("SIGKILL") && once(child, "exit")))));
  const start = (program, words, options) => started[started.push(spawn(program, words, { stdio: "ignore", ...options })) - 1];
  const [{ home, folder, log }, { url, control }, port] = [await open(t), await openStandIn(t), await freePort()];
  const [require, address] = [install(home), `127.0.0.1:${port}`];
  start("temporal", ["server", "start-dev", "--headless", "--ip=127.0.0.1", `--port=${port}`]);

  const { bundleWorkflowCode, DefaultLogger } = require("@temporalio/worker");
  writeFileSync(join(home, "bundle.js"), (await bundleWorkflowCode({ workflowsPath: join(home, "workflows.js"), logger: new DefaultLogger("ERROR") })).code);
  const { Client, Connection } = require("@temporalio/client");
  const connection = await until(() => Connection.connect({ address }).catch(() => undefined));
  t.after(() => connection.close());
  const execute = (workflow, id) =>
    new Client({ connection }).workflow.execute(workflow, { taskQueue: "shop", workflowId: id, args: [{ id, cents: 4200, card: "pm_card_visa" }] });

  const env = { ...process.env, ADDRESS: address, COUNTERFOIL_LOG: folder, COUNTERFOIL_STRIPE_URL: url, STRIPE_API_KEY: "sk_test_fake" };
  const work = (more) => start(process.execPath, ["worker.mjs"], { cwd: home, env: { ...env, ...more } });
  const dies = async (path) => assert.deepEqual(await once(work({ DIE_AFTER: path }), "exit"), [null, "SIGKILL"]);
  const books = async () => (await control("objects")).map(({ ID, Reverses }) => (Reverses ? `refund of ${Reverses}` : ID));

  await t.test("a worker killed after the charge leaves one charge", async () => {
    const purchase = execute("purchase", "1");
    await dies("/v1/payment_intents");
    const next = work();
    assert.deepEqual([await purchase, await execute("purchase", "1")], [...(await books()), ...(await books())]);
    next.kill("SIGKILL");
  });

  await t.test("a trip that was refunded is paid for again, once", async () => {
    writeFileSync(join(home, "full"), "");
    const refused = assert.rejects(execute("trip", "2"), (error) => error.cause.cause.type === "NotBooked");
    await dies("/v1/refunds");
    work();
    await refused;
    rmSync(join(home, "full"));
    const [paid, again] = [await execute("trip", "2"), await execute("trip", "2")];
    const [, first, ...rest] = await books();
    assert.deepEqual([rest, again, readFileSync(join(home, "done.txt"), "utf8")], [[`refund of ${first}`, paid], paid, "booked mailed "]);
    assert.equal((await log.ledger("order:2")).reversed[0].providerId, first);
    for (const child of started.slice(1)) child.kill("SIGKILL");
  });
});
