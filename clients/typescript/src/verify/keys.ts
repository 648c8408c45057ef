import { hex, isHex, keyId, unbase64 } from "./crypto.js";
import { need } from "./fault.js";
import { isObject, parse } from "./json.js";

const spki = "302a300506032b6570032100";
const ssh = "0000000b7373682d6564323535313900000020";
const after = (prefix: string, base64: string): string | undefined => {
  const bytes = hex(unbase64(base64) ?? new Uint8Array());
  return bytes.startsWith(prefix) ? bytes.slice(prefix.length) : undefined;
};

function jwk(text: string): string | undefined {
  const key = parse(text, "unreadable");
  if (!isObject(key) || key.kty !== "OKP" || key.crv !== "Ed25519" || typeof key.x !== "string") return undefined;
  need(!("d" in key), "unreadable", "this is a private key; give the public one");
  return after("", key.x.replaceAll("-", "+").replaceAll("_", "/").padEnd(44, "="));
}

function decode(text: string): string | undefined {
  let match;
  if (text.startsWith("{")) return jwk(text);
  if ((match = /^-----BEGIN PUBLIC KEY-----([^-]*)-----END PUBLIC KEY-----$/.exec(text))) return after(spki, match[1]!.replace(/\s/g, ""));
  if ((match = /^ssh-ed25519\s+(\S+)[^\n]*$/.exec(text))) return after(ssh, match[1]!);
  if (!(match = /^([^+\s]+)\+([0-9a-fA-F]{8})\+(\S+)$/.exec(text))) return text.toLowerCase().replace(/^0x/, "");
  const key = after("01", match[3]!);
  need(!key || keyId(match[1]!, key) === match[2]!.toLowerCase(), "unreadable", "the key does not match its id; copy it again");
  return key;
}

/** Reads one Ed25519 public key, as a C2SP verifier key, PEM, OpenSSH, JWK or hex, and gives it in hex. */
export function readKey(text: string): string {
  need(!/PRIVATE[ +]KEY/.test(text), "unreadable", "this is a private key; give the public one");
  const key = decode(text.trim());
  need(isHex(key), "unreadable", "the key is not one Ed25519 public key as NAME+ID+BASE64, PEM, OpenSSH, JWK or hex");
  return key;
}

/** Groups texts of the form AGENT=KEY by their agent. */
export function byAgent(pairs: string[]): Record<string, string[]> {
  const keys: Record<string, string[]> = Object.create(null);
  for (const pair of pairs) {
    const [, agent, key] = /^(.+?)\s*=\s*(.+)$/s.exec(pair) ?? [];
    need(agent && key, "unreadable", "give an agent's key as AGENT=KEY");
    (keys[agent] ??= []).push(key);
  }
  return keys;
}
