// The caller's trace, as W3C Trace Context headers.

interface SpanContext {
  traceId: string;
  spanId: string;
  traceFlags: number;
  traceState?: { serialize(): string };
}

/** What OpenTelemetry's API registers for the whole process, so that its several copies agree. */
interface Registered {
  context?: { active(): { getValue(key: symbol): { spanContext(): SpanContext } | undefined } };
}

/** Takes OpenTelemetry's active span if the program has set OpenTelemetry up, and else $TRACEPARENT. */
export function traceHeaders(): Record<string, string> {
  const api = (globalThis as Record<symbol, Registered | undefined>)[Symbol.for("opentelemetry.js.api.1")];
  const span = api?.context?.active().getValue(Symbol.for("OpenTelemetry Context Key SPAN"))?.spanContext();
  const [traceparent = "", tracestate = ""] =
    span && /[^0]/.test(span.traceId)
      ? [`00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, "0")}`, span.traceState?.serialize()]
      : [process.env.TRACEPARENT?.trim(), process.env.TRACESTATE?.trim()];
  if (!/^[\da-f]{2}-[\da-f]{32}-[\da-f]{16}-[\da-f]{2}$/.test(traceparent)) return {};
  return { traceparent, ...(/^[ -~]{1,512}$/.test(tracestate) && { tracestate }) };
}
