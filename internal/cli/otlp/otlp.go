// Package otlp sends the program's spans to an OpenTelemetry collector, if the standard
// environment variables name one.
package otlp

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/counterfoil/counterfoil/internal/system/tracing"
)

// flushTime is how long a collector that is down may delay the program's exit.
const flushTime = 5 * time.Second

// Start begins to export, and returns the function that sends what is left. Spans go out
// in the background, and are dropped if they cannot: tracing never holds up a claim.
func Start(ctx context.Context, service string, warn func(error)) (stop func(), err error) {
	exporter, err := newExporter(ctx)
	if exporter == nil || err != nil {
		return func() {}, err
	}
	// The variables come last, so that OTEL_SERVICE_NAME wins.
	described, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", service)), resource.WithFromEnv())
	if err != nil {
		warn(err)
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(warn))
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(described))
	tracing.Use(provider)
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTime)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			warn(err)
		}
	}, nil
}

// newExporter returns nil unless the environment asks for one. The exporters read the
// rest of the variables themselves: headers, certificates, compression and timeouts.
func newExporter(ctx context.Context) (sdk.SpanExporter, error) {
	setting := func(name string) string {
		return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
	}
	chosen, protocol := strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_TRACES_EXPORTER"))), strings.ToLower(setting("PROTOCOL"))
	switch {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), chosen == "none", chosen == "" && setting("ENDPOINT") == "":
		return nil, nil
	case chosen != "" && chosen != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER must be otlp or none, not %.40q", chosen)
	case protocol == "grpc":
		return otlptracegrpc.New(ctx)
	case protocol == "" || protocol == "http/protobuf":
		return otlptracehttp.New(ctx)
	}
	return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc, not %.40q", protocol)
}
