// Puts the official x402 client and facilitator, and a token, on a local node.
// Usage: node official.cjs NODE_URL PAYER_KEY. It answers each line of JSON on
// stdin, [verb, ...arguments], with a line on stdout.
const { readFileSync } = require("node:fs");
const { createInterface } = require("node:readline");
const { x402Client, x402HTTPClient } = require("@x402/core/client");
const { x402Facilitator } = require("@x402/core/facilitator");
const { toFacilitatorEvmSigner } = require("@x402/evm");
const clientScheme = require("@x402/evm/exact/client");
const facilitatorScheme = require("@x402/evm/exact/facilitator");
const solc = require("solc");
const viem = require("viem");
const { generatePrivateKey, privateKeyToAccount } = require("viem/accounts");

const [url, payerKey] = process.argv.slice(2);
const chain = { id: 84532, rpcUrls: { default: { http: [url] } } };
const wallet = (key) =>
  viem
    .createWalletClient({ account: privateKeyToAccount(key), chain, transport: viem.http(url), pollingInterval: 20, cacheTime: 0 })
    .extend(viem.publicActions);
const payer = wallet(payerKey);
const relayer = wallet(generatePrivateKey());
const mined = async (sent) => relayer.waitForTransactionReceipt({ hash: await sent });

const client = new x402Client();
client.setSpendControls(false); // they allow only well-known tokens
clientScheme.registerExactEvmScheme(client, { signer: payer.account });
const facilitator = facilitatorScheme.registerExactEvmScheme(new x402Facilitator(), {
  signer: toFacilitatorEvmSigner({ ...relayer, address: relayer.account.address }),
  networks: `eip155:${chain.id}`,
});

const input = {
  language: "Solidity",
  sources: { token: { content: readFileSync(`${__dirname}/Token.sol`, "utf8") } },
  settings: { viaIR: true, optimizer: { enabled: true }, evmVersion: "cancun", outputSelection: { "*": { "*": ["abi", "evm.bytecode.object"] } } },
};
const { abi, evm } = JSON.parse(solc.compile(JSON.stringify(input))).contracts.token.Token;
let address;

function transfer({ payload: { authorization: a, signature } }) {
  const { v, r, s } = viem.parseSignature(signature);
  const args = [a.from, a.to, a.value, a.validAfter, a.validBefore, a.nonce, v, r, s];
  return viem.encodeFunctionData({ abi, functionName: "transferWithAuthorization", args });
}

const verbs = {
  async deploy() {
    await relayer.request({ method: "anvil_setBalance", params: [relayer.account.address, viem.toHex(10n ** 20n)] });
    const sent = relayer.deployContract({ abi, bytecode: `0x${evm.bytecode.object}`, args: [payer.account.address] });
    address = (await mined(sent)).contractAddress;
    return address;
  },
  async sign(demand) {
    const headers = new x402HTTPClient(client).encodePaymentSignatureHeader(await client.createPaymentPayload(demand));
    return Object.entries(headers)[0];
  },
  signTypedData: (data) => payer.account.signTypedData(data),
  settle: (payload, offer) => facilitator.settle(payload, offer),
  async batch(payloads) {
    await mined(relayer.writeContract({ address, abi, functionName: "batch", args: [payloads.map(transfer)] }));
  },
  async cancel(nonce) {
    await mined(payer.writeContract({ address, abi, functionName: "cancel", args: [nonce] }));
  },
  balance: async (owner) => Number(await relayer.readContract({ address, abi, functionName: "balanceOf", args: [owner] })),
};

(async () => {
  for await (const line of createInterface({ input: process.stdin })) {
    const [verb, ...args] = JSON.parse(line);
    process.stdout.write(`${JSON.stringify((await verbs[verb](...args)) ?? null)}\n`);
  }
})();
