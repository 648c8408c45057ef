"""The caller's trace, as W3C Trace Context headers."""

from __future__ import annotations

import os
import re
import sys


def trace_headers() -> dict[str, str]:
    """Takes OpenTelemetry's current span if the program has loaded OpenTelemetry, and else $TRACEPARENT."""
    parent, state = os.environ.get("TRACEPARENT", "").strip(), os.environ.get("TRACESTATE", "").strip()
    if current_span := getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None):
        span = current_span().get_span_context()
        if span.is_valid:
            parent = f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"
            state = span.trace_state.to_header()
    if not re.fullmatch(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}", parent):
        return {}
    return {"traceparent": parent} | ({"tracestate": state} if re.fullmatch(r"[ -~]{1,512}", state) else {})
