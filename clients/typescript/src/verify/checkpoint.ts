import { hash, hex, keyId, signed, unbase64, utf8 } from "./crypto.js";
import { isName } from "./shape.js";

export type Checkpoint = { name: string; size: number; root: string; text: string; signatures: { name: string; bytes: Uint8Array }[] };

/** Reads a signed note, if it is a well-formed checkpoint. */
export function readCheckpoint(note: string): Checkpoint | undefined {
  const [, text, name = "", size, base64, lines] = /^(([^\n]+)\n([1-9]\d*)\n([^\n]+)\n)\n((?:— [^\n]+\n){1,100})$/.exec(note) ?? [];
  const root = unbase64(base64);
  if (!text || !lines || !isName(name) || root?.length !== 32 || !Number.isSafeInteger(Number(size))) return undefined;
  const signatures = [];
  for (const line of lines.slice(0, -1).split("\n")) {
    const [, signer = "", sig, extra] = line.split(" ");
    const bytes = unbase64(sig);
    if (!isName(signer) || !bytes || bytes.length < 5 || extra !== undefined) return undefined;
    signatures.push({ name: signer, bytes });
  }
  return { name, size: Number(size), root: hex(root), text, signatures };
}

export function signedBy(c: Checkpoint, key: string): boolean {
  const id = keyId(c.name, key);
  const line = c.signatures.find(({ name, bytes }) => name === c.name && hex(bytes.subarray(0, 4)) === id);
  return signed(key, utf8(c.text), line?.bytes.subarray(4));
}

/** An RFC 6962 tree that keeps only its right edge. */
export class Tree {
  size = 0;
  #edge: Uint8Array[] = [];

  add(leaf: Uint8Array): void {
    for (let n = this.size++; n % 2; n = (n - 1) / 2) leaf = hash("\x01", this.#edge.pop()!, leaf);
    this.#edge.push(leaf);
  }

  root(): string {
    return hex(this.#edge.reduceRight((right, left) => hash("\x01", left, right)));
  }
}

/** RFC 9162, section 2.1.3.2. */
export function includes(c: Checkpoint, index: number, node: Uint8Array, proof: Uint8Array[] | undefined): boolean {
  if (!proof || index >= c.size) return false;
  let last = c.size - 1;
  const climb = (): number[] => ([index, last] = [Math.floor(index / 2), Math.floor(last / 2)]);
  for (const sibling of proof) {
    if (last === 0) return false;
    if (index % 2 || index === last) {
      node = hash("\x01", sibling, node);
      while (index && index % 2 === 0) climb();
    } else node = hash("\x01", node, sibling);
    climb();
  }
  return last === 0 && hex(node) === c.root;
}
