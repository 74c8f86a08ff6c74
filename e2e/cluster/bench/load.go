package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/covey-dev/covey/e2e/scripted"
)

// proof is in the result of every call that has worked.
const proof = "it-worked"

// bashEvery says which steps are commands: none if it is 0. It is negative for an unknown mix.
func bashEvery(tool string) int {
	if every, known := map[string]int{"read": 0, "bash": 1, "mixed": 4}[tool]; known {
		return every
	}
	return -1
}

// load is the model's side of the benchmark.
type load struct {
	plan
	start chan struct{}

	mu      sync.Mutex
	live    map[int]bool
	replied map[int]time.Time // for each agent that Covey has in hand, since when
	steps   steps
}

type steps struct {
	overheads []time.Duration
	// taken is how many each agent finished.
	taken []int
	// finished counts those of overheads that ended while recording.
	finished int
	err      error
}

func newLoad(p plan) *load {
	return &load{plan: p, start: make(chan struct{}), live: map[int]bool{}, replied: map[int]time.Time{}, steps: steps{taken: make([]int, p.agents)}}
}

// script sets up one job with some of the agents, and returns its name. Each agent makes one call,
// so that its sandbox runs, and waits for the start. They then set out evenly over one reply's time.
func (l *load) script(model *scripted.Model, first, last int) string {
	var tasks []scripted.Reply
	for agent := first; agent < last; agent++ {
		steps := []scripted.Step{scripted.Bash("seq -f '" + proof + " %g' 2000 > lines && echo " + proof)}
		steps = append(steps, l.step(agent, 0, l.reply*time.Duration(agent)/time.Duration(l.agents)))
		for n := range int(l.span/l.reply) + 100 {
			steps = append(steps, l.step(agent, n+1, l.reply))
		}
		model.Script(fmt.Sprint("agent-", agent), steps...)
		tasks = append(tasks, scripted.Task(fmt.Sprint("agent-", agent)))
	}
	job := fmt.Sprint("job-", first)
	model.Script(job, scripted.All(tasks...))
	return job
}

func (l *load) step(agent, n int, thought time.Duration) scripted.Step {
	// No two calls are the same, which would be a doom loop.
	call := scripted.Read("lines").With("offset", n+1).With("limit", 40)
	if every := bashEvery(l.tool); every > 0 && (n+agent)%every == 0 {
		call = scripted.Bash(fmt.Sprintf("echo %d >> work && echo %s", n, proof))
	}
	return scripted.Func(func(ctx context.Context, request *scripted.Request) scripted.Reply {
		l.arrive(agent, request.Last())
		select {
		case <-l.start:
		case <-ctx.Done():
		}
		if sleep(ctx, thought) == nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.replied[agent] = time.Now()
		}
		return call
	})
}

func (l *load) arrive(agent int, result string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.live[agent] = true
	if !strings.Contains(result, proof) {
		l.steps.err = fmt.Errorf("a tool call failed: %s", result)
	}
	if since, stepping := l.replied[agent]; stepping {
		l.steps.overheads = append(l.steps.overheads, time.Since(since))
		l.steps.taken[agent]++
		delete(l.replied, agent)
	}
}

func (l *load) awaitLive(ctx context.Context, agents int) error {
	for {
		l.mu.Lock()
		live, failure := len(l.live), l.steps.err
		l.mu.Unlock()
		if live >= agents || failure != nil {
			return failure
		} else if err := sleep(ctx, 50*time.Millisecond); err != nil {
			return fmt.Errorf("only %d agents came to life: %w", live, err)
		}
	}
}

// record returns the steps of one span, sorted. A step that is unfinished at the end counts with its
// time so far if that is over the median, so that a stuck agent cannot flatter the result.
func (l *load) record(ctx context.Context) (steps, error) {
	l.mu.Lock()
	l.steps.overheads, l.steps.taken = nil, make([]int, l.agents)
	l.mu.Unlock()
	err := sleep(ctx, l.span)
	l.mu.Lock()
	defer l.mu.Unlock()
	recorded := l.steps
	l.steps = steps{taken: make([]int, l.agents)}
	if recorded.finished = len(recorded.overheads); recorded.finished == 0 {
		return recorded, cmp.Or(err, errors.New("no step finished"))
	}
	slices.Sort(recorded.overheads)
	median := recorded.overheads[recorded.finished/2]
	for _, since := range l.replied {
		if time.Since(since) > median {
			recorded.overheads = append(recorded.overheads, time.Since(since))
		}
	}
	slices.Sort(recorded.overheads)
	slices.Sort(recorded.taken)
	return recorded, err
}
