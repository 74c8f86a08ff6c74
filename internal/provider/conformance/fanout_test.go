package conformance

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/provider/registry"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// fanOut runs agents side by side. Each asks the registry for its model at every step, and waits
// and tries again when it is refused.
func fanOut(t testing.TB, m *mock, agents, steps int) {
	models, request := registry.New(), converseAbout(t).Request
	request.CacheKey = "siblings"
	var wg sync.WaitGroup
	for range agents {
		wg.Go(func() {
			for done := 0; done < steps; {
				model, err := models.Model(t.Context(), m.cfg, m.env, "")
				if err == nil {
					_, err = model.Stream(t.Context(), request, nil)
				}
				if failure, ok := errors.AsType[*provider.Error](err); ok && failure.Failure == provider.Wait {
					time.Sleep(failure.RetryAfter)
				} else if done++; err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
}

// barrier holds each caller until n have come, and reports whether they did.
func barrier(n int32) func() bool {
	var arrived atomic.Int32
	all := make(chan struct{})
	return func() bool {
		if arrived.Add(1) == n {
			close(all)
		}
		select {
		case <-all:
			return true
		case <-time.After(time.Minute):
			return false
		}
	}
}

func TestAThousandCallsAreInFlightAtOnce(t *testing.T) {
	m := newMock(t, routeNamed("chat"))
	reply, together := m.reply(text("Hi.")), barrier(1000)
	m.always = func(w http.ResponseWriter, r *http.Request) {
		equal(t, "all in flight", together(), true)
		reply(w, r)
	}
	fanOut(t, m, 1000, 1)
}

func TestSiblingsReadThePrefixThatTheFirstWrites(t *testing.T) {
	for _, name := range []string{"messages", "bedrock-messages", "openrouter"} {
		m := newMock(t, routeNamed(name))
		var cached atomic.Bool
		var writes atomic.Int32
		events, together := m.events(answer{items: []item{call("a", "{}")}}), barrier(16)
		m.always = func(w http.ResponseWriter, _ *http.Request) {
			if !cached.Load() {
				writes.Add(1)
				time.Sleep(100 * time.Millisecond)
				cached.Store(true)
			}
			m.send(w, events[0])
			equal(t, "siblings start before the first has finished", together(), true)
			m.send(w, events[1:]...)
		}
		fanOut(t, m, 16, 1)
		equal(t, name+" writes", writes.Load(), 1)
	}
}

// BenchmarkRateLimitedFanOut runs 64 agents of five steps against a provider that serves 8 requests
// at a time. It fails if a tenth of the requests after the first 64 are refused.
func BenchmarkRateLimitedFanOut(b *testing.B) {
	const agents, capacity = 64, 8
	var later, refused atomic.Int64
	for b.Loop() {
		m := newMock(b, routeNamed("chat"))
		var arrivals atomic.Int64
		slots, reply := make(chan struct{}, capacity), m.reply(text("Hi."))
		m.always = func(w http.ResponseWriter, r *http.Request) {
			afterBurst := min(1, (arrivals.Add(1)-1)/agents)
			later.Add(afterBurst)
			select {
			case slots <- struct{}{}:
				time.Sleep(100 * time.Millisecond)
				<-slots
				reply(w, r)
			default:
				refused.Add(afterBurst)
				refuse(429, `{"error":{"message":"too many at once"}}`, "Retry-After-Ms", "100")(w, r)
			}
		}
		fanOut(b, m, agents, 5)
	}
	share := 100 * float64(refused.Load()) / float64(later.Load())
	if b.ReportMetric(share, "%refused"); share >= 10 {
		b.Errorf("%.1f%% of requests were refused after the first burst", share)
	}
}

// longConversation is a step's worth of work on a history of this many messages of 4 KB.
func longConversation(t testing.TB, r route, length int) func() {
	m, c := newMock(t, r), converseAbout(t)
	reply := m.reply(text("Hi."))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		reply(w, r)
	}))
	t.Cleanup(server.Close)
	m.options()["baseURL"] = server.URL
	for i := range length {
		message := user(strings.Repeat("some text\n", 400))
		message.Role = cmp.Or(coveyv1.Role(i%2*2), coveyv1.Role_ROLE_USER)
		c.Messages = append(c.Messages, message)
	}
	model := m.client()
	return func() {
		if _, err := model.Stream(t.Context(), c.Request, nil); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAStepEncodesOnlyWhatIsNew(t *testing.T) {
	for _, r := range routes {
		short, long := testing.AllocsPerRun(3, longConversation(t, r, 2)), testing.AllocsPerRun(3, longConversation(t, r, 500))
		if long > short+250 {
			t.Errorf("%s: a step makes %v allocations after 2 messages and %v after 500", r.name, short, long)
		}
	}
}

func BenchmarkStep(b *testing.B) {
	for _, r := range routes {
		b.Run(fmt.Sprint(r.name, "/2MB"), func(b *testing.B) {
			step := longConversation(b, r, 500)
			for step(); b.Loop(); {
				step()
			}
		})
	}
}
