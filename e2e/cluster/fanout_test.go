package cluster_test

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	s "github.com/covey-dev/covey/e2e/scripted"
)

// fanOut is a job whose subagents go through rounds in step. In each round, each causes one side
// effect outside and then appends one line to its file. Until the round is opened, half of them are
// held in the middle of that command, and the others in the model call before it.
type fanOut struct {
	*user
	name     string
	children []string
	opened   []chan struct{}
	finish   func()

	mu               sync.Mutex
	held             []map[string]bool
	effects, replies map[string]int // by child and round
	interrupted      []int          // by round
}

// fanOut starts one, with a last round in which nothing is done but repairs.
func (u *user) fanOut(name string, children, rounds int) *fanOut {
	f := &fanOut{user: u, name: name, effects: map[string]int{}, replies: map[string]int{}, interrupted: make([]int, rounds)}
	for range rounds + 1 {
		f.opened, f.held = append(f.opened, make(chan struct{})), append(f.held, map[string]bool{})
	}
	outside.HandleFunc("/"+name+"/{child}/{round}", func(_ http.ResponseWriter, r *http.Request) {
		round, _ := strconv.Atoi(r.PathValue("round"))
		f.count(f.effects, r.PathValue("child"), round)
		f.hold(r.Context(), r.PathValue("child"), round)
	})
	var tasks []s.Reply
	for i := range children {
		child := fmt.Sprint(name, "-", i)
		var steps []s.Step
		for round := range rounds + 1 {
			steps = append(steps, f.step(child, round, i%2 == 0 || round == rounds))
		}
		model.Script(child, steps...)
		f.children, tasks = append(f.children, child), append(tasks, s.Task(child))
	}
	model.Script(name, s.Bash("echo before >> root.txt"), s.All(tasks...), s.Bash("cat "+name+"-* | wc -l >> root.txt"))
	u.Config["max_subagents"] = children
	u.must(u.Write("root.txt", "uncommitted\n"))
	f.finish = u.attach(name)
	return f
}

func (f *fanOut) step(child string, round int, holdsModel bool) s.Step {
	return s.Func(func(ctx context.Context, request *s.Request) s.Reply {
		if holdsModel && !f.hold(ctx, child, round) {
			return s.Reply{}
		}
		f.count(f.replies, child, round)
		command := "true"
		// A command that died with its host has had its effect, and its line must not have survived.
		if round > 0 && strings.Contains(request.Last(), "interrupted") {
			f.mu.Lock()
			f.interrupted[round-1]++
			f.mu.Unlock()
			command = fmt.Sprintf("echo %d >> %s", round-1, child)
		}
		if round < len(f.interrupted) {
			command += fmt.Sprintf(`; curl -fsS --noproxy '' %s/%s/%s/%d && echo %[4]d >> %[3]s`, outsideURL, f.name, child, round)
		}
		return s.Bash(command).With("timeout", 600_000)
	})
}

func (f *fanOut) count(counts map[string]int, child string, round int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	counts[fmt.Sprint(child, " in round ", round)]++
}

// hold reports whether the round was opened while its caller was still there.
func (f *fanOut) hold(ctx context.Context, child string, round int) bool {
	f.mu.Lock()
	f.held[round][child] = true
	f.mu.Unlock()
	select {
	case <-f.opened[round]:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// gather returns when every subagent is held in a round.
func (f *fanOut) gather(round int) {
	f.t.Helper()
	began := time.Now()
	f.await(fmt.Sprint("every subagent to reach round ", round), func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return len(f.held[round]) == len(f.children)
	})
	f.t.Logf("round %d was reached after %.0f s", round, time.Since(began).Seconds())
}

func (f *fanOut) open(round int) { close(f.opened[round]) }

// check lets the job end, brings its work into the checkout, and finds everything done just once.
func (f *fanOut) check() {
	f.t.Helper()
	rounds := len(f.interrupted)
	f.open(rounds)
	f.finish()
	f.holds("root.txt", "uncommitted\n")
	f.exits(0, "apply")
	f.holds("root.txt", fmt.Sprintf("uncommitted\nbefore\n%d\n", rounds*len(f.children)))
	var lines strings.Builder
	for round := range rounds {
		fmt.Fprintln(&lines, round)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, child := range f.children {
		f.holds(child, lines.String())
		for round := range rounds {
			if key := fmt.Sprint(child, " in round ", round); f.effects[key] != 1 || f.replies[key] != 1 {
				f.t.Errorf("%s had %d side effects and %d replies, want one of each", key, f.effects[key], f.replies[key])
			}
		}
	}
	if n := model.Count(f.name); n != 4 {
		f.t.Errorf("the root made %d requests, want 4", n)
	}
}
