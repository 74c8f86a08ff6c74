// Package telemetry measures Covey. It sends traces and metrics if and only if the user has named a collector.
package telemetry

import (
	"context"
	"errors"
	"os"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
	temporalotel "go.temporal.io/sdk/contrib/opentelemetry"
	"go.temporal.io/sdk/interceptor"
	"google.golang.org/grpc"
)

// Tracing holds what carries a trace from one part to the next. With no collector it is empty,
// and costs nothing.
type Tracing struct {
	Server   []grpc.ServerOption
	Dial     []grpc.DialOption
	Temporal []interceptor.ClientInterceptor
	provider *trace.TracerProvider
	metrics  *Metrics // nil unless Observe made them
}

// Start reads OpenTelemetry's standard variables, and exports by OTLP over gRPC.
func Start(ctx context.Context) (*Tracing, error) {
	if os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")+os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		return &Tracing{}, nil
	}
	exporter, err := otlptracegrpc.New(ctx)
	if err != nil {
		return nil, err
	}
	described, err := describe(ctx)
	if err != nil {
		return nil, err
	}
	provider := trace.NewTracerProvider(trace.WithBatcher(exporter), trace.WithResource(described))
	otel.SetTracerProvider(provider)
	otel.SetTextMapPropagator(propagation.TraceContext{})
	workflows, err := temporalotel.NewTracingInterceptor(temporalotel.TracerOptions{})
	return &Tracing{
		Server:   []grpc.ServerOption{grpc.StatsHandler(otelgrpc.NewServerHandler())},
		Dial:     []grpc.DialOption{grpc.WithStatsHandler(otelgrpc.NewClientHandler())},
		Temporal: []interceptor.ClientInterceptor{workflows},
		provider: provider,
	}, err
}

func describe(ctx context.Context) (*resource.Resource, error) {
	return resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "coveyd")), resource.WithFromEnv())
}

// Close sends what is left.
func (t *Tracing) Close(ctx context.Context) error {
	if t.provider == nil {
		return nil
	}
	err := t.provider.Shutdown(ctx)
	if t.metrics != nil {
		err = errors.Join(err, t.metrics.Close(ctx))
	}
	return err
}
