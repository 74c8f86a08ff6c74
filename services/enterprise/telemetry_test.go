package enterprise_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestTheDashboardAsksForWhatIsExported(t *testing.T) {
	w := newWorld(t)
	values, _ := w.belongings()
	id := values["session_id"]
	check(t, w.callModel(id, "acme/large", nil))
	if w.callModel(id, "acme/large", &provider.Error{Failure: provider.Wait}) == nil {
		t.Error("the model's error was lost")
	}
	w.append(id, &coveyv1.ToolResult{CallId: w.callTool(id, "ls")})
	w.finish(id)
	scrape := httptest.NewRecorder()
	w.metrics.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	exported := scrape.Body.String()
	if !regexp.MustCompile(`gen_ai_client_token_usage_sum\{covey_tenant="red".*"input"\} 80\n`).MatchString(exported) {
		t.Errorf("the input tokens are not in\n%s", exported)
	}

	var dashboard struct {
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	check(t, json.Unmarshal(must(os.ReadFile("../../deploy/helm/grafana/covey.json")), &dashboard))
	if len(dashboard.Panels) == 0 {
		t.Fatal("the dashboard is empty")
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			metric := regexp.MustCompile(`(\w+)\{`).FindStringSubmatch(target.Expr)[1]
			for _, used := range regexp.MustCompile(`(\w+)(?:=~?|!=|!~)"|\{\{(\w+)|by \((.*?)\)`).FindAllStringSubmatch(target.Expr+target.LegendFormat, -1) {
				for label := range strings.SplitSeq(used[1]+used[2]+used[3], ", ") {
					if !regexp.MustCompile(`(?m)^` + metric + `\{(.*,)?` + label + `="`).MatchString(exported) {
						t.Errorf("no %s with the label %s is exported", metric, label)
					}
				}
			}
		}
	}
}

func TestModelAndToolCallsHaveSpansWithoutTheirText(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	tracing := trace.NewTracerProvider(trace.WithSpanProcessor(spans))
	otel.SetTracerProvider(tracing)
	t.Cleanup(func() { otel.SetTracerProvider(trace.NewTracerProvider(trace.WithSampler(trace.NeverSample()))) })
	w := newWorld(t)
	id := w.start(w.red, private)
	check(t, w.callModel(id, "amazon-bedrock/large", nil))
	result := &coveyv1.ToolResult{CallId: w.callTool(id, private), Output: private}
	ctx, _ := tracing.Tracer("test").Start(t.Context(), "activity")
	state := must(w.basics.Log(w.log).Update(ctx, id, 0, func(*transcript.State) ([]*coveyv1.Event, error) { return transcript.Events(result), nil }))

	var got string
	for _, span := range spans.Ended() {
		got += span.Name() + "\n"
		for _, attribute := range span.Attributes() {
			got += fmt.Sprintf("%s=%v\n", attribute.Key, attribute.Value.AsInterface())
		}
	}
	for _, want := range []string{
		"chat large", "gen_ai.provider.name=aws.bedrock", "gen_ai.usage.input_tokens=80", "gen_ai.conversation.id=" + id, "execute_tool bash", "covey.tenant=red",
	} {
		if !strings.Contains(got, want+"\n") || strings.Contains(got, private) {
			t.Fatalf("want %q and no text in\n%s", want, got)
		}
	}
	started := must(w.log.Events(ctx, id, state.Session.GetLastSeq()-2, 1))[0].GetTime().AsTime()
	if span := spans.Ended()[1]; !span.StartTime().Equal(started) {
		t.Errorf("the tool's span begins at %v, and the call at %v", span.StartTime(), started)
	}
}
