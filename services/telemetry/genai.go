package telemetry

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/tools"
)

const (
	scope = "github.com/covey-dev/covey"

	tenantKey       = attribute.Key("covey.tenant")
	operationKey    = attribute.Key("gen_ai.operation.name")
	conversationKey = attribute.Key("gen_ai.conversation.id")
	toolKey         = attribute.Key("gen_ai.tool.name")
	errorKey        = attribute.Key("error.type")
)

// Stream calls a model for a session, with a span and metrics by OpenTelemetry's GenAI conventions.
// Neither holds any text of the conversation.
func (m *Metrics) Stream(ctx context.Context, session *coveyv1.Session, model *provider.Model, req provider.Request, onDelta func(coveyv1.DeltaKind, string)) (*provider.Reply, error) {
	id, name, _ := strings.Cut(model.ID, "/")
	labels := []attribute.KeyValue{
		operationKey.String("chat"), attribute.String("gen_ai.provider.name", providerName(id)),
		attribute.String("gen_ai.request.model", name), tenantKey.String(session.GetTenant()),
	}
	labelled := metric.WithAttributes(labels...)
	ctx, span := otel.Tracer(scope).Start(ctx, "chat "+name, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(labels...),
		trace.WithAttributes(conversationKey.String(session.GetId()), attribute.String("gen_ai.agent.name", session.GetAgent())))
	defer span.End()
	m.calling.Add(ctx, 1, labelled)
	defer m.calling.Add(ctx, -1, labelled)

	began, first := time.Now(), sync.Once{}
	reply, err := model.Stream(ctx, req, func(kind coveyv1.DeltaKind, text string) {
		first.Do(func() { m.firstChunk.Record(ctx, time.Since(began).Seconds(), labelled) })
		onDelta(kind, text)
	})
	if err != nil {
		kind := errorKey.String(errorType(err))
		span.SetAttributes(kind)
		span.SetStatus(codes.Error, "") // a provider's message may quote the request
		m.modelTime.Record(ctx, time.Since(began).Seconds(), labelled, metric.WithAttributes(kind))
		return nil, err
	}
	usage := reply.Usage
	input := usage.GetInputTokens() + usage.GetCacheReadTokens() + usage.GetCacheWriteTokens()
	span.SetAttributes(
		attribute.Int64("gen_ai.usage.input_tokens", input), attribute.Int64("gen_ai.usage.output_tokens", usage.GetOutputTokens()),
		attribute.Int64("gen_ai.usage.cache_read.input_tokens", usage.GetCacheReadTokens()),
		attribute.Int64("gen_ai.usage.cache_creation.input_tokens", usage.GetCacheWriteTokens()),
		attribute.StringSlice("gen_ai.response.finish_reasons", []string{reply.Finish}),
	)
	m.modelTime.Record(ctx, time.Since(began).Seconds(), labelled)
	for kind, count := range map[string]int64{"input": input, "output": usage.GetOutputTokens()} {
		m.tokens.Record(ctx, count, labelled, metric.WithAttributes(attribute.String("gen_ai.token.type", kind)))
	}
	m.cost.Add(ctx, usage.GetCost(), labelled)
	return reply, nil
}

// providerName gives the conventions' name for a provider that they know under another.
func providerName(id string) string {
	return cmp.Or(map[string]string{
		"amazon-bedrock": "aws.bedrock", "azure": "azure.ai.openai", "google": "gcp.gemini", "google-vertex": "gcp.vertex_ai",
		"mistral": "mistral_ai", "xai": "x_ai",
	}[id], id)
}

func errorType(err error) string {
	refusal, refused := errors.AsType[*provider.Error](err)
	if !refused {
		return "cancelled"
	}
	return cmp.Or(map[provider.Failure]string{provider.Retry: "unavailable", provider.Wait: "rate_limited", provider.Overflow: "too_long"}[refusal.Failure], "refused")
}

// appended counts events that have been added to a log in this state. A tool call's span reaches
// back to its start, which another worker may have seen.
func (m *Metrics) appended(ctx context.Context, before *transcript.State, events []*coveyv1.Event, timeOf func(seq int64) time.Time) {
	session := before.Session
	tenant := tenantKey.String(session.GetTenant())
	for _, event := range events {
		if ended := event.GetEnded(); ended != nil {
			outcome := strings.ToLower(strings.TrimPrefix(ended.GetOutcome().String(), "OUTCOME_"))
			m.turns.Add(ctx, 1, metric.WithAttributes(tenant, attribute.String("outcome", outcome), attribute.Bool("subagent", session.GetParentId() != "")))
		} else if event.GetAsked() != nil {
			m.asks.Add(ctx, 1, metric.WithAttributes(tenant))
		} else if call := before.Pending(event.GetCallFinished().GetCallId()); call != nil {
			failed, name := event.GetCallFinished().GetFailed(), call.GetTool()
			if _, builtIn := tools.Lookup(name); failed && !builtIn {
				name = "other" // models make names up, and each would be a new series
			}
			m.toolCalls.Add(ctx, 1, metric.WithAttributes(tenant, toolKey.String(name), attribute.Bool("failed", failed)))
			if trace.SpanFromContext(ctx).IsRecording() {
				toolSpan(ctx, session, call, failed, timeOf(cmp.Or(call.Started, event.GetSeq())))
			}
		}
	}
}

func toolSpan(ctx context.Context, session *coveyv1.Session, call *transcript.Call, failed bool, began time.Time) {
	_, span := otel.Tracer(scope).Start(ctx, "execute_tool "+call.GetTool(), trace.WithTimestamp(began), trace.WithAttributes(
		operationKey.String("execute_tool"), toolKey.String(call.GetTool()), attribute.String("gen_ai.tool.call.id", call.GetModelCallId()),
		conversationKey.String(session.GetId()), tenantKey.String(session.GetTenant()),
	))
	if failed {
		span.SetAttributes(errorKey.String("tool_error"))
		span.SetStatus(codes.Error, "")
	}
	span.End()
}
