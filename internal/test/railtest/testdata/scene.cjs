// What the SDKs' scripts share. Usage: node SCRIPT GATEWAY_URL TOKEN.
//
// Some SDKs ignore a base URL in silence. So no socket of this process can connect until
// an SDK has shown that it aims at the gateway, and after that only to the gateway.
const assert = require("node:assert");
const net = require("node:net");
const { isDeepStrictEqual } = require("node:util");

const [gateway, token] = process.argv.slice(2);
const allowed = new URL(gateway).host;
assert.match(allowed, /^127\.0\.0\.1:\d+$/);

const aims = new Set();
let proven = false;
const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...args) {
  const { host, port } = args.flat()[0];
  aims.add(`${host}:${port}`);
  if (proven && `${host}:${port}` === allowed) return connect.apply(this, args);
  this.connecting = true;
  setImmediate(() => this.destroy(new Error("this socket may not connect")));
  return this;
};

// play runs the scene once the probe, a read, has aimed at the gateway and nowhere else.
async function play(probe, scene) {
  await probe().catch(() => {});
  assert.deepEqual([...aims], [allowed], "the SDK does not point at the gateway");
  proven = true;
  await scene();
  assert.deepEqual([...aims], [allowed]);
  process.stdout.write("", () => process.exit()); // the probe can leave a timer running
}

// twice makes a call, prints its result in words, and then whether a repeat gives the same.
async function twice(call, describe) {
  const first = await call();
  console.log(await describe(first));
  console.log(isDeepStrictEqual(await call(), first) ? "the same" : "another");
  return first;
}

// refused prints a call's error, as far as Counterfoil's verdict.
async function refused(call, describe) {
  console.log(await call.then(() => "no error", (error) => describe(error).replace(/(Counterfoil [A-Z]+).*/s, "$1")));
}

module.exports = { gateway, token, play, twice, refused };
