import { join, utf8 } from "./crypto.js";
import { Fault, need } from "./fault.js";
import { parse, type Members } from "./json.js";

type Chunks = AsyncIterable<Uint8Array>;
/** A file's bytes, whole or as they arrive. */
export type Source = Uint8Array | Chunks | ReadableStream<Uint8Array>;

const MiB = 1 << 20;
// JSON.parse builds every value at once, and a small gzip file can hold 40 million. This many are some 30,000 receipts.
const maxValues = 1_500_000;
export const packetMembers = ["counterfoil_packet", "summary", "receipts", "checkpoint", "bodies"];
const packetStart = new RegExp(`^\\{\\s*"(${packetMembers.join("|")})"`);

// Safari cannot iterate over a ReadableStream.
async function* chunks(source: Source): Chunks {
  if (source instanceof Uint8Array) return yield source;
  if (!("getReader" in source)) return yield* source;
  const reader = source.getReader();
  try {
    for (let next; !(next = await reader.read()).done; ) yield next.value;
  } finally {
    await reader.cancel().catch(() => {});
  }
}

/** Calls `read` with the first three bytes or more, and the whole stream. */
async function* sniff(source: Chunks, read: (head: Uint8Array, all: Chunks) => Chunks): Chunks {
  const rest = source[Symbol.asyncIterator]();
  let head: Uint8Array = new Uint8Array();
  try {
    for (let next; head.length < 3 && !(next = await rest.next()).done; ) head = join(head, next.value);
    yield* read(head, (async function* () {
      yield head;
      yield* { [Symbol.asyncIterator]: () => rest };
    })());
  } finally {
    await rest.return?.();
  }
}

function gunzip(head: Uint8Array, all: Chunks): Chunks {
  if (head[0] !== 0x1f || head[1] !== 0x8b) return all;
  if (globalThis.process?.versions?.node) return gunzipInNode(all);
  const source = all[Symbol.asyncIterator]();
  const stream = new ReadableStream({
    async pull(out): Promise<void> {
      const next = await source.next();
      if (next.done) out.close();
      else out.enqueue(next.value);
    },
  });
  return chunks(stream.pipeThrough(new DecompressionStream("gzip")));
}

// A browser's DecompressionStream refuses bytes after the end. Node's drops them unread if they start with a zero.
async function* gunzipInNode(all: Chunks): Chunks {
  let size = 0;
  async function* counted(): Chunks {
    for await (const chunk of all) {
      size += chunk.length;
      yield chunk;
    }
  }
  const unzip = process.getBuiltinModule("node:zlib").createGunzip();
  yield* process.getBuiltinModule("node:stream").pipeline(counted, unzip, () => {});
  if (unzip.bytesWritten !== size) throw new Error("something follows the gzip data");
}

async function* toUtf8([a, b, c]: Uint8Array, all: Chunks): Chunks {
  const order = a === 0 || (a === 0xfe && b === 0xff) ? "be" : b === 0 || (a === 0xff && b === 0xfe) ? "le" : "";
  const decoder = order && new TextDecoder(`utf-16${order}`, { fatal: true });
  let mark = a === 0xef && b === 0xbb && c === 0xbf ? 3 : 0;
  for await (const chunk of all) {
    if (!decoder) yield chunk.subarray(mark);
    // A line at a time, so that a fault is found on its own line.
    for (let at = 0, end; decoder && at < chunk.length; at = end) {
      end = chunk.indexOf(10, at) + 1;
      end = end ? end + (order === "le" ? 1 : 0) : chunk.length;
      yield utf8(decoder.decode(chunk.subarray(at, end), { stream: true }));
    }
    mark = 0;
  }
  if (decoder) decoder.decode();
}

/** The text of a file in UTF-8, however it was compressed and encoded. */
export async function* plain(source: Source): Chunks {
  try {
    yield* sniff(sniff(chunks(source), gunzip), toUtf8);
  } catch (error) {
    throw new Fault("unreadable", `the file cannot be read: ${(error as Error).message}`);
  }
}

/** Splits a file into JSON objects, holding one at a time. */
export class Objects {
  /** The line on which the latest object starts, or on which the file ends. */
  line = 1;
  /** Set once nothing but white space may follow. */
  closed = false;
  #at = 1;
  #depth = 0;
  #quoted = false;
  #escaped = false;
  #broken = false;
  #last = 0;
  #size = 0;
  #values = 0;
  #limit = MiB;
  #first = true;
  #held = new Uint8Array(4096);

  async *read(source: Source): AsyncIterable<Members> {
    for await (const chunk of plain(source)) {
      for (let i = 0; i < chunk.length; i++) if (this.#push(chunk[i]!)) yield this.#take();
    }
    need(!this.#depth, "cut_short", "the file ends inside an object");
    this.line = this.#at;
  }

  /** Reports whether the byte ends an object. */
  #push(byte: number): boolean {
    if (byte === 10) this.#at++;
    const space = byte === 32 || byte === 10 || byte === 13 || byte === 9;
    // A line that ends inside a string is cut short if nothing follows it.
    this.#broken ||= this.#quoted && byte === 10;
    need(!this.#broken || space, "malformed", "a string holds a line break");
    if (!this.#depth) {
      this.line = this.#at;
      if (space) {
        need(++this.#size <= MiB, "too_large", "more than 1 MiB of white space");
        return false;
      }
      need(!this.closed, "trailing_data", "something follows the end");
      need(byte === 0x7b, "malformed", "this is not a JSON object");
      this.#size = this.#values = 0;
    }
    if (this.#size === this.#held.length) this.#grow();
    this.#held[this.#size++] = byte;
    if (this.#escaped) this.#escaped = false;
    else if (byte === 0x22) this.#quoted = !this.#quoted;
    else if (this.#quoted) this.#escaped = byte === 0x5c;
    else if (byte === 0x7b) need(!this.#depth++ || ":,[".includes(String.fromCharCode(this.#last)), "malformed", "an object is not closed");
    else if (byte === 0x7d) this.#depth--;
    if (!space) this.#last = byte;
    if (!this.#quoted && (byte === 0x2c || byte === 0x5b || byte === 0x7b)) {
      need(++this.#values <= maxValues, "unreadable", "the packet holds more values than this verifier can take; use counterfoil-verify");
    }
    return !this.#depth;
  }

  #grow(): void {
    if (this.#size === MiB && this.#first && packetStart.test(new TextDecoder().decode(this.#held))) this.#limit = 80 * MiB;
    need(this.#size < this.#limit, "too_large", "an object is past the limit on size");
    const larger = new Uint8Array(Math.min(2 * this.#size, this.#limit));
    larger.set(this.#held);
    this.#held = larger;
  }

  #take(): Members {
    let text;
    try {
      text = new TextDecoder("utf-8", { fatal: true }).decode(this.#held.subarray(0, this.#size));
    } catch {
      throw new Fault("malformed", "the text is not UTF-8");
    }
    const value = parse(text) as Members;
    need(!("counterfoil_packet" in value) || (this.#first && packetStart.test(text)), "malformed", "neither an envelope nor a packet");
    if (this.#first) this.#held = new Uint8Array(4096);
    [this.#size, this.#limit, this.#first] = [0, MiB, false];
    return value;
  }
}
