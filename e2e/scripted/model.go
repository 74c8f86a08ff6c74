// Package scripted is a stand-in for a language model, for tests, benchmarks and the demo. It
// speaks Chat Completions, follows a script, and refuses histories that a provider would refuse.
package scripted

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Aside is the job of requests that offer no tools: titles and summaries.
const Aside = "aside"

// Step gives one reply of a job.
type Step interface {
	Give(ctx context.Context, request *Request) Reply
}

// Func is a step that looks at the request, or waits. ctx ends if the agent hangs up.
type Func func(ctx context.Context, request *Request) Reply

// Give implements Step.
func (f Func) Give(ctx context.Context, request *Request) Reply { return f(ctx, request) }

// Prompt returns a prompt that selects a job's script.
func Prompt(job string) string { return "Do [[job:" + job + "]]" }

// Answer is what a job says when its script has run out.
func Answer(job string) string { return "finished-" + job + "." }

var marker = regexp.MustCompile(`\[\[job:([\w-]+)\]\]`)

// Model serves scripts on loopback. A step is repeated until the agent shows that it has kept the
// reply, so a script means the same whether or not the agent crashes.
type Model struct {
	*httptest.Server
	// Forget keeps only each job's last request, for long runs.
	Forget bool

	mu      sync.Mutex
	jobs    map[string]*progress
	faults  []string
	serving map[*Request]bool
}

type progress struct {
	steps    []Step
	next     int
	requests []*Request
	count    int
	// given says that step next has been replied with text, or with calls.
	given bool
	text  string
}

// Start serves until Close.
func Start() *Model {
	m := &Model{jobs: map[string]*progress{}, serving: map[*Request]bool{}}
	m.Server = httptest.NewServer(http.HandlerFunc(m.serve))
	return m
}

// Close drops the requests that are waiting.
func (m *Model) Close() {
	m.CloseClientConnections()
	m.Server.Close()
}

// Script sets a job's steps. After the last, the job gives its Answer.
func (m *Model) Script(job string, steps ...Step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.jobs[job] = &progress{steps: steps}
}

// Requests returns what a job has been sent.
func (m *Model) Requests(job string) []*Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.job(job).requests)
}

// Count says how many requests a job has had.
func (m *Model) Count(job string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.job(job).count
}

// Serving returns the requests that await their reply.
func (m *Model) Serving() []*Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.serving))
}

// Faults lists the requests that were refused as invalid.
func (m *Model) Faults() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.faults)
}

// Sent reports whether any request held this text.
func (m *Model) Sent(text string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.jobs {
		if slices.ContainsFunc(p.requests, func(r *Request) bool { return r.Holds(text) }) {
			return true
		}
	}
	return false
}

func (m *Model) job(name string) *progress {
	if m.jobs[name] == nil {
		m.jobs[name] = &progress{}
	}
	return m.jobs[name]
}

func (m *Model) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the agent has gone
	}
	request := &Request{Body: body, Header: r.Header}
	if err = json.Unmarshal(body, request); err == nil {
		err = request.validate()
	}
	if err != nil {
		m.mu.Lock()
		m.faults = append(m.faults, err.Error())
		m.mu.Unlock()
		Error(http.StatusBadRequest, err.Error()).write(w, "", 0)
		return
	}

	p, index, step := m.advance(request)
	reply := step.Give(r.Context(), request)
	m.mu.Lock()
	if delete(m.serving, request); r.Context().Err() != nil {
		m.mu.Unlock()
		return
	}
	if p.next == index && (reply.Status != 0 || request.Job == Aside) {
		p.next++
	} else if p.next == index {
		p.given, p.text = true, reply.Text
	}
	m.mu.Unlock()
	reply.write(w, callPrefix(request.Job, index), len(body)/4)
}

func callPrefix(job string, step int) string { return fmt.Sprintf("call_%s_%d_", job, step) }

func (m *Model) advance(request *Request) (*progress, int, Step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var last Message
	for _, message := range request.Messages {
		if message.Role == "assistant" {
			last = message
		} else if found := marker.FindAllStringSubmatch(string(message.Content), -1); message.Role == "user" && found != nil {
			request.Job = found[len(found)-1][1]
		}
	}
	p, final := m.job(request.Job), Say(Answer(request.Job))
	kept := len(last.Calls) == 0 && p.text != "" && string(last.Content) == p.text ||
		len(last.Calls) > 0 && strings.HasPrefix(last.Calls[0].ID, callPrefix(request.Job, p.next))
	// A request for a summary shows that the last reply was kept, though later ones may not hold it.
	if p.given && (kept || len(request.Tools) == 0 && request.Holds("<transcript>")) {
		p.next, p.given = p.next+1, false
	}
	if len(request.Tools) == 0 {
		request.Job = Aside
		p, final = m.job(Aside), Say("Scripted notes")
	}
	if p.count++; m.Forget {
		p.requests = nil
	}
	p.requests, m.serving[request] = append(p.requests, request), true
	if p.next < len(p.steps) {
		return p, p.next, p.steps[p.next]
	}
	return p, p.next, final
}
