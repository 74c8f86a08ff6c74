// Bench holds many live agents on a local cluster, and reports what they cost. Each agent waits for
// a slow model, makes one tool call, and does so again. A step's overhead is the time from the
// model's reply to its next request: the log, Temporal, the gate, the tool and its checkpoint.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/covey-dev/covey/e2e/cluster/rig"
	"github.com/covey-dev/covey/e2e/scripted"
	"github.com/covey-dev/covey/e2e/world"
)

type plan struct {
	bin, tool          string
	agents, perJob     int
	reply, span, limit time.Duration
}

func main() {
	var p plan
	flag.StringVar(&p.bin, "bin", "bin", "the `folder` of Covey's binaries")
	flag.IntVar(&p.agents, "agents", 1000, "how many subagents are live at once")
	flag.IntVar(&p.perJob, "per-job", 50, "how many of them one job has")
	flag.StringVar(&p.tool, "tool", "mixed", "what a step calls: read, bash (which changes a file), or mixed (bash every fourth step)")
	flag.DurationVar(&p.reply, "reply", 10*time.Second, "how long the model takes")
	flag.DurationVar(&p.span, "for", time.Minute, "how long to measure")
	flag.DurationVar(&p.limit, "limit", 20*time.Minute, "when to give up")
	flag.Parse()
	if p.agents < 1 || p.perJob < 1 || p.reply <= 0 || p.span < 2*p.reply || bashEvery(p.tool) < 0 {
		fmt.Fprintln(os.Stderr, "bench: counts and times must be positive, -for at least twice -reply, and -tool read, bash or mixed")
		os.Exit(2)
	}
	if err := run(p); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(p plan) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, p.limit)
	defer cancel()
	w, err := world.New(p.bin)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	type object = map[string]any
	cluster, err := rig.Start(ctx, rig.Options{Bin: p.bin, Settings: object{
		"sandbox": object{"environment": object{"PATH": os.Getenv("PATH")}},
		"accounts": object{rig.Tenant: object{"provider": object{"scripted": object{
			"options": object{"baseURL": w.Model.URL + "/v1"}, "models": object{"model": object{"limit": object{"context": 1_000_000}}},
		}}}},
	}})
	defer func() { err = errors.Join(err, cluster.Close()) }()
	if err != nil {
		return err
	}
	w.Model.Forget, w.Config["max_subagents"] = true, p.perJob
	w.Vars["COVEY_SERVER"], w.Vars["COVEY_TOKEN"] = cluster.URL, cluster.Token
	parts := partsOf(cluster)
	idle := parts.measure()

	began, l := time.Now(), newLoad(p)
	for first := 0; first < p.agents; first += p.perJob {
		last := min(first+p.perJob, p.agents)
		result, err := w.Covey(ctx, "run", "--detach", scripted.Prompt(l.script(w.Model, first, last)))
		if err != nil || result.Status != 0 {
			return errors.Join(err, errors.New(result.Stderr))
		}
		if err := l.awaitLive(ctx, last); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "%d agents are live after %.0f s\n", last, time.Since(began).Seconds())
	}
	close(l.start)
	if err := sleep(ctx, 2*p.reply); err != nil {
		return err
	}
	before := parts.measure()
	steps, err := l.record(ctx)
	if err != nil {
		return err
	}
	report(p, steps, parts, idle, before, parts.measure())
	if faults := w.Model.Faults(); len(faults) > 0 {
		return fmt.Errorf("the model refused requests: %q", faults)
	}
	return steps.err
}

func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
	return ctx.Err()
}
