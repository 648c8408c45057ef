import { hash, hex, keyId, signed, unbase64, unhex, utf8 } from "./crypto.js";
import { isName } from "./shape.js";

export type Head = { name: string; size: number; root: string; text: string };
export type Checkpoint = Head & { signatures: { name: string; bytes: Uint8Array }[] };

/** Reads the text of a signed note, before its first empty line, if that is a checkpoint's. */
export function readHead(note: string): Head | undefined {
  const [, text, name = "", size, base64] = /^(([^\n]+)\n([1-9]\d*)\n([^\n]+)\n)\n/.exec(note) ?? [];
  const root = unbase64(base64);
  return text && isName(name) && root?.length === 32 && Number.isSafeInteger(Number(size)) ? { name, size: Number(size), root: hex(root), text } : undefined;
}

/** Reads a signed note, if it is a well-formed checkpoint. */
export function readCheckpoint(note: string): Checkpoint | undefined {
  const head = readHead(note);
  const lines = head && note.slice(head.text.length + 1);
  if (!lines || !/^(?:— [^\n]+\n){1,100}$/.test(lines)) return undefined;
  const signatures = [];
  for (const line of lines.slice(0, -1).split("\n")) {
    const [, signer = "", sig, extra] = line.split(" ");
    const bytes = unbase64(sig);
    if (!isName(signer) || !bytes || bytes.length < 5 || extra !== undefined) return undefined;
    signatures.push({ name: signer, bytes });
  }
  return { ...head, signatures };
}

export function signedBy(c: Checkpoint, key: string): boolean {
  const id = keyId(c.name, key);
  const line = c.signatures.find(({ name, bytes }) => name === c.name && hex(bytes.subarray(0, 4)) === id);
  return signed(key, utf8(c.text), line?.bytes.subarray(4));
}

/** An RFC 6962 tree. It keeps every whole subtree, since an anchor may name any earlier size. */
export class Tree {
  size = 0;
  #levels: string[][] = [];

  add(leaf: Uint8Array): void {
    this.size++;
    for (let height = 0, node = leaf; ; height++) {
      const level = (this.#levels[height] ??= []);
      if (level.push(hex(node)) % 2) return;
      node = hash("\x01", unhex(level.at(-2)!), node);
    }
  }

  /** Reports whether the tree has had this size and root. */
  had({ size, root }: Head): boolean {
    if (size > this.size) return false;
    const edge = this.#levels.flatMap((level, height): Uint8Array[] => {
      const whole = Math.floor(size / 2 ** height);
      return whole % 2 ? [unhex(level[whole - 1]!)] : [];
    });
    return hex(edge.reduce((right, left) => hash("\x01", left, right))) === root;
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
