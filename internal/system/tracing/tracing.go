// Package tracing marks the steps of an action in an OpenTelemetry trace. A span can be given
// an action_ref, an answer and a code, and nothing else, so no argument, result or error
// text can reach a collector. Until [Use] is called nothing is recorded.
package tracing

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// tracer is our own and not OpenTelemetry's global one, which Badger would write to as well.
var tracer atomic.Pointer[trace.Tracer]

// Use records the spans of this process with a provider.
func Use(provider trace.TracerProvider) { tracer.Store(new(provider.Tracer("counterfoil"))) }

// A Span is a step under way. The zero value records nothing.
type Span struct{ open trace.Span }

func start(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, Span) {
	t := tracer.Load()
	if t == nil {
		return ctx, Span{}
	}
	ctx, open := (*t).Start(ctx, name, options...)
	return ctx, Span{open}
}

// Start begins a step, such as "claim".
func Start(ctx context.Context, step string) (context.Context, Span) {
	if tracer.Load() == nil {
		return ctx, Span{}
	}
	return start(ctx, "counterfoil."+step)
}

// Since is Start for a step that began earlier.
func Since(ctx context.Context, step string, began time.Time) Span {
	_, s := start(ctx, "counterfoil."+step, trace.WithTimestamp(began))
	return s
}

// Serve begins the answer to a call, in the trace that its W3C headers name, if any.
func Serve(ctx context.Context, name string, header http.Header) (context.Context, Span) {
	if tracer.Load() == nil {
		return ctx, Span{}
	}
	return start(propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(header)), name, trace.WithSpanKind(trace.SpanKindServer))
}

// Within returns ctx in the trace of another context.
func Within(ctx, traced context.Context) context.Context {
	return trace.ContextWithSpan(ctx, trace.SpanFromContext(traced))
}

// PassOn returns the headers of a request with the trace of ctx added, if it has one.
func PassOn(ctx context.Context, header http.Header) http.Header {
	if trace.SpanContextFromContext(ctx).IsValid() {
		header = header.Clone()
		propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
	}
	return header
}

// End ends the step. An empty answer marks it as an error.
func (s Span) End(ref, answer, code string) {
	if s.open == nil {
		return
	}
	for _, a := range [...][2]string{{"action_ref", ref}, {"answer", answer}, {"code", code}} {
		if a[1] != "" {
			s.open.SetAttributes(attribute.String("counterfoil."+a[0], a[1]))
		}
	}
	if answer == "" {
		s.open.SetStatus(codes.Error, "no answer")
	}
	s.open.End()
}

// EndCall ends a span from Serve, with its HTTP status or 0 for another transport.
func (s Span) EndCall(ref string, status int) {
	if s.open == nil {
		return
	}
	if ref != "" {
		s.open.SetAttributes(attribute.String("counterfoil.action_ref", ref))
	}
	if status != 0 {
		s.open.SetAttributes(attribute.Int("http.response.status_code", status))
	}
	if status >= http.StatusInternalServerError {
		s.open.SetStatus(codes.Error, "")
	}
	s.open.End()
}
