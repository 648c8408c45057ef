import type { KeyObject } from "node:crypto";
import * as ed from "@noble/ed25519";
import { sha256, sha512 } from "@noble/hashes/sha2.js";
import { bytesToHex as hex, concatBytes, hexToBytes as unhex, utf8ToBytes as utf8 } from "@noble/hashes/utils.js";
import { canonical } from "./json.js";

export { hex, unhex, utf8 };
export const join = (...parts: (string | Uint8Array)[]): Uint8Array => concatBytes(...parts.map((part) => (typeof part === "string" ? utf8(part) : part)));
export const hash = (...parts: (string | Uint8Array)[]): Uint8Array => sha256(join(...parts));
export const sum = (body: string | Uint8Array): string => hex(hash(body));
export const digest = (value: unknown): string => sum(canonical(value));
export const isHex = (value: unknown): value is string => typeof value === "string" && /^[0-9a-f]{64}$/.test(value);
export const keyId = (name: string, key: string): string => hex(hash(name, "\n\x01", unhex(key))).slice(0, 8);

/** Decodes the one spelling of base64 that the format allows. */
export function unbase64(text: unknown): Uint8Array | undefined {
  try {
    const raw = atob(text as string);
    return btoa(raw) === text ? new Uint8Array(raw.length).map((_, i) => raw.charCodeAt(i)) : undefined;
  } catch {
    return undefined;
  }
}

export function usable(key: string): boolean {
  try {
    return !ed.Point.fromBytes(unhex(key), false).isSmallOrder();
  } catch {
    return false;
  }
}

const openssl = globalThis.process?.getBuiltinModule?.("node:crypto");
const imported = new Map<string, KeyObject | undefined>();

/** OpenSSL is some twenty times faster. With a usable key it accepts only good signatures, but not every good one. */
function signedPlainly(key: string, message: Uint8Array, sig: Uint8Array): boolean {
  if (!openssl) return false;
  if (imported.size > 1000) imported.clear();
  if (!imported.has(key)) {
    imported.set(key, usable(key) ? openssl.createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x: Buffer.from(key, "hex").toString("base64url") } }) : undefined);
  }
  const parsed = imported.get(key);
  return !!parsed && openssl.verify(null, message, parsed, sig);
}

/** Without ZIP-215, noble checks just the format's four conditions, the cofactored equation among them. */
export function signed(key: unknown, message: Uint8Array, sig: Uint8Array | undefined): boolean {
  ed.hashes.sha512 ??= sha512;
  return isHex(key) && sig?.length === 64 && (signedPlainly(key, message, sig) || ed.verify(sig, message, unhex(key), { zip215: false }));
}
