/** Guards a tool for LangChain's agents and LangGraph's ToolNode. */

import { ToolMessage } from "@langchain/core/messages";
import type { StructuredTool, ToolRunnableConfig } from "@langchain/core/tools";
import type { InferInteropZodOutput, InteropZodType } from "@langchain/core/utils/types";
import { isGenerator } from "./call.js";
import { Invalid, Refusal, Skip } from "./error.js";
import type { Marks } from "./failure.js";
import { counting, type Intent } from "./intent.js";
import { type Log, resultOf } from "./log.js";
import { decode, encode } from "./output.js";

/** The method that every tool implements, which its class keeps protected. */
interface Callable {
  _call(input: unknown, manager?: unknown, config?: ToolRunnableConfig): Promise<unknown>;
}

type InputOf<T extends StructuredTool> = T["schema"] extends InteropZodType
  ? InferInteropZodOutput<T["schema"]>
  : Record<string, unknown>;

/**
 * Returns a copy of a tool that runs at most once for an intent.
 *
 * The model's arguments count, after the tool's schema has read them, unless the
 * intent chooses its own; a payment needs `id` or `args`. The tool-call id never counts.
 * A refusal reaches the model as the tool's error message.
 */
export function guardTool<T extends StructuredTool>(
  log: Log,
  tool: T,
  intent: (input: InputOf<T>, config: ToolRunnableConfig) => Intent,
  marks: Marks = {},
): T {
  // The guard sits at _call, below the schema and above any handler that would turn an
  // error into a message. There a default left out is filled in, and an error still has its class.
  async function _call(input: unknown, manager?: unknown, config: ToolRunnableConfig = {}): Promise<unknown> {
    const callId = config.toolCall?.id;
    const stated = intent(input as InputOf<T>, config);
    if (stated.payment && !("id" in stated || "args" in stated)) {
      throw new Invalid("a payment needs id or args (null for none), or a model that rewords a call would pay again");
    }
    const found = counting(stated, [input]);
    try {
      const answer = await log.do(
        { ...found, context: { tool: tool.name, event: callId, ...found.context } },
        async () => finished(await (tool as unknown as Callable)._call(input, manager, config)),
        {
          ...marks,
          signal: config.signal,
          encode: (output) => encode(output, callId),
          decode: (stored) => decode(stored, callId),
          refuseReversed: Boolean(callId), // a model hears no warning
        },
      );
      return resultOf(answer);
    } catch (error) {
      if (!(error instanceof Refusal) || !callId) throw error;
      const status = error instanceof Skip ? "success" : "error";
      const message = new ToolMessage({ content: error.message, tool_call_id: callId, name: tool.name, status });
      return tool.responseFormat === "content_and_artifact" ? [message, undefined] : message;
    }
  }
  return Object.assign(Object.create(Object.getPrototypeOf(tool) as object) as T, tool, { _call });
}

/** Runs a streaming tool to its end, since it acts as it goes. */
async function finished(output: unknown): Promise<unknown> {
  while (isGenerator(output)) {
    const step = await (output as AsyncGenerator<unknown, unknown>).next();
    if (step.done) output = step.value;
  }
  if (ToolMessage.isInstance(output) && output.status === "error") throw new Error(output.text);
  return output;
}
