package telemetry

import (
	"context"
	"errors"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"google.golang.org/grpc/status"
)

// Metrics are a process's instruments. As a handler, it is their Prometheus endpoint.
type Metrics struct {
	http.Handler
	provider *sdk.MeterProvider

	tokens                                    metric.Int64Histogram
	modelTime, firstChunk, queueTime, rpcTime metric.Float64Histogram
	cost                                      metric.Float64Counter
	calling                                   metric.Int64UpDownCounter
	toolCalls, turns, asks                    metric.Int64Counter
}

// NewMetrics also exports by OTLP over gRPC, if OpenTelemetry's standard variables name a collector.
func NewMetrics(ctx context.Context) (*Metrics, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraped, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return nil, err
	}
	described, err := describe(ctx)
	if err != nil {
		return nil, err
	}
	options := []sdk.Option{sdk.WithReader(scraped), sdk.WithResource(described)}
	if os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")+os.Getenv("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT") != "" && os.Getenv("OTEL_METRICS_EXPORTER") != "none" {
		pushed, err := otlpmetricgrpc.New(ctx)
		if err != nil {
			return nil, err
		}
		options = append(options, sdk.WithReader(sdk.NewPeriodicReader(pushed)))
	}
	m := &Metrics{Handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), provider: sdk.NewMeterProvider(options...)}
	return m, m.makeInstruments()
}

func (m *Metrics) makeInstruments() error {
	meter := m.provider.Meter(scope)
	var errs [10]error
	// The buckets are those that the GenAI conventions advise.
	seconds := func(name, description string) (metric.Float64Histogram, error) {
		return meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description), metric.WithExplicitBucketBoundaries(series(0.01, 2)...))
	}
	m.tokens, errs[0] = meter.Int64Histogram("gen_ai.client.token.usage", metric.WithUnit("{token}"),
		metric.WithDescription("Input and output tokens of a model call."), metric.WithExplicitBucketBoundaries(series(1, 4)...))
	m.modelTime, errs[1] = seconds("gen_ai.client.operation.duration", "Length of a model call.")
	m.firstChunk, errs[2] = seconds("gen_ai.client.operation.time_to_first_chunk", "Time until a model's first text.")
	m.queueTime, errs[3] = seconds("covey.model.queue.duration", "Wait for a tenant's turn to call a model.")
	m.rpcTime, errs[4] = seconds("covey.rpc.duration", "Length of a request to the API.")
	m.cost, errs[5] = meter.Float64Counter("covey.model.cost", metric.WithUnit("{USD}"), metric.WithDescription("US dollars spent on models."))
	m.calling, errs[6] = meter.Int64UpDownCounter("covey.model.active_calls", metric.WithDescription("Model calls under way."))
	m.toolCalls, errs[7] = meter.Int64Counter("covey.tool.calls", metric.WithDescription("Finished tool calls."))
	m.turns, errs[8] = meter.Int64Counter("covey.turns", metric.WithDescription("Turns that have ended."))
	m.asks, errs[9] = meter.Int64Counter("covey.asks", metric.WithDescription("Asks that waited for a user."))
	return errors.Join(errs[:]...)
}

func series(first, factor float64) []float64 {
	bounds := []float64{first}
	for len(bounds) < 14 {
		bounds = append(bounds, bounds[len(bounds)-1]*factor)
	}
	return bounds
}

// Served counts a request that began at a time and has just ended.
func (m *Metrics) Served(ctx context.Context, method string, began time.Time, err error) {
	m.rpcTime.Record(ctx, time.Since(began).Seconds(), metric.WithAttributes(
		attribute.String("rpc.method", method[1:]), attribute.String("rpc.response.status_code", status.Code(err).String())))
}

// Queued counts a model call's wait, which began at a time and has just ended.
func (m *Metrics) Queued(ctx context.Context, tenant string, began time.Time) {
	m.queueTime.Record(ctx, time.Since(began).Seconds(), metric.WithAttributes(tenantKey.String(tenant)))
}

// Close sends what is left.
func (m *Metrics) Close(ctx context.Context) error { return m.provider.Shutdown(ctx) }
