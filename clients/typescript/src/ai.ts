/** Guards a set of tools for the Vercel AI SDK, by the rules of the MCP proxy. */

import { asSchema, jsonSchema, type Tool, type ToolSet } from "ai";
import type { Members } from "./answer.js";
import { CounterfoilError } from "./error.js";
import type { Log } from "./log.js";
import { ownArguments, type Ruled, ToolGuard, type ToolOptions } from "./toolrule.js";
import { copy, isPlainObject, naming, sorted } from "./value.js";

/** What the SDK passes to `execute` after the input. */
type Execution = Parameters<NonNullable<Tool["execute"]>>[1];
type ModelOutput = Awaited<ReturnType<NonNullable<Tool["toModelOutput"]>>>;

// How many calls' notes are kept for the model.
const maxNotes = 1000;

/**
 * Returns copies of the tools, each of which runs a call at most once.
 *
 * A refusal reaches the model as the tool's error. A replay has the recorded output, and the
 * model is told that it is one. A tool with no `execute` runs elsewhere, and cannot be guarded.
 */
export async function guardTools<Tools extends ToolSet>(log: Log, tools: Tools, options: ToolOptions<Execution>): Promise<Tools> {
  const guard = new ToolGuard(log, options);
  const guarded = Object.entries(tools as Record<string, Tool>).map(async ([name, tool]) => {
    const ruled = tool.execute && (await guard.describe({ name, inputSchema: (await asSchema(tool.inputSchema).jsonSchema) as Members }));
    return [name, ruled && !ruled.passes ? guardOne(guard, ruled, tool) : tool];
  });
  const entries = await Promise.all(guarded);
  await guard.checkUnusedRules(Object.keys(tools));
  return Object.fromEntries(entries) as Tools;
}

function guardOne(guard: ToolGuard<Execution>, ruled: Ruled, tool: Tool): Tool {
  const notes = new Map<string, string>();

  async function execute(input: Members, execution: Execution): Promise<unknown> {
    const args = copy(input, "args", { ...naming, dropsUndefined: true });
    const { answer, refused, note } = await guard.call(ruled, execution, {
      args,
      id: execution.toolCallId,
      signal: execution.abortSignal,
      run: async (authorized) => last(await tool.execute?.(changed(ownArguments(ruled, input), args, authorized), execution)),
      read: (output) => ({ text: textOf(output), isError: isPlainObject(output) && output.isError === true }),
    });
    // With no result there is nothing of the tool's type to return.
    if (refused || !answer?.hasResult) throw new CounterfoilError(note);
    if (notes.size >= maxNotes) notes.delete(notes.keys().next().value as string);
    if (note) notes.set(execution.toolCallId, `Counterfoil: ${note}`);
    else notes.delete(execution.toolCallId);
    return answer.result;
  }

  async function toModelOutput(call: { toolCallId: string; input: unknown; output: unknown }): Promise<ModelOutput> {
    const own = (await tool.toModelOutput?.(call)) ?? usualOutput(call.output);
    const text = notes.get(call.toolCallId);
    if (!text || !("value" in own)) return own;
    return own.type === "content" ? { ...own, value: [...own.value, { type: "text", text }] } : { type: "text", value: `${textOf(own.value)}\n\n${text}` };
  }

  return { ...tool, inputSchema: ruled.added.length > 0 ? widened(ruled, tool) : tool.inputSchema, execute, toModelOutput } as Tool;
}

/** Returns the tool's schema with the guard's own arguments, which the tool's would drop or reject. */
function widened(ruled: Ruled, tool: Tool): Tool["inputSchema"] {
  return jsonSchema(ruled.schema, {
    async validate(value) {
      const own = isPlainObject(value) ? ownArguments(ruled, value) : value;
      const read = (await asSchema(tool.inputSchema).validate?.(own)) ?? { success: true, value: own };
      if (!read.success || !isPlainObject(value)) return read;
      const added = Object.entries(value).filter(([name]) => ruled.added.includes(name));
      return { success: true, value: { ...(read.value as Members), ...Object.fromEntries(added) } };
    },
  });
}

/** Gives the input what the rules changed, such as a key or a lower amount. The rest keeps the schema's types. */
function changed(input: unknown, sent: unknown, authorized: unknown): unknown {
  if (sorted(sent) === sorted(authorized)) return input;
  if (!isPlainObject(input) || !isPlainObject(sent) || !isPlainObject(authorized)) return typeof input === "bigint" ? BigInt(String(authorized)) : authorized;
  return Object.fromEntries(Object.entries(authorized).map(([name, value]) => [name, changed(input[name], sent[name], value)]));
}

/** Runs a streaming tool to its end, since it acts as it goes. Its last part is its result. */
async function last(output: unknown): Promise<unknown> {
  if (typeof output !== "object" || output === null || !(Symbol.asyncIterator in output)) return output;
  let part: unknown;
  for await (part of output as AsyncIterable<unknown>);
  return part;
}

function textOf(output: unknown): string {
  if (typeof output === "string") return output;
  const blocks = isPlainObject(output) && Array.isArray(output.content) ? (output.content as Members[]) : []; // an MCP tool's result
  const texts = blocks.filter((block) => block?.type === "text").map((block) => String(block.text));
  return texts.join("\n") || (JSON.stringify(output, (_, item: unknown) => (typeof item === "bigint" ? String(item) : item)) ?? "");
}

function usualOutput(output: unknown): ModelOutput {
  return typeof output === "string" ? { type: "text", value: output } : { type: "json", value: (output ?? null) as never };
}
