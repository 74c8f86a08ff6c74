// Bench times the real binaries on generated work, with a scripted model that answers at once.
// Every job checks its results, and fails if one is wrong.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	s "github.com/covey-dev/covey/e2e/scripted"
	"github.com/covey-dev/covey/e2e/world"
)

var (
	bin   = flag.String("bin", "bin", "the folder that holds covey, coveyd and covey-worker")
	cache = flag.String("cache", "/var/tmp/covey-bench", "where generated repositories are kept between runs")
)

type job struct {
	name string
	run  func(*bench)
}

var jobs = []job{
	{"tree-2k", func(b *bench) { b.tree(2_000) }},
	{"tree-100k", func(b *bench) { b.tree(100_000) }},
	{"tree-1m", func(b *bench) { b.tree(1_000_000) }},
	{"children-64", func(b *bench) { b.children(64) }},
	{"children-256", func(b *bench) { b.children(256) }},
	{"children-1000", func(b *bench) { b.children(1000) }},
	{"map-500", func(b *bench) { b.mapOver(500) }},
	{"map-5000", func(b *bench) { b.mapOver(5000) }},
	{"long", (*bench).long},
	{"sessions", (*bench).sessions},
	{"bulk", (*bench).bulk},
	{"layouts", (*bench).layouts},
	{"console", (*bench).console},
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(jobs, func(j job) bool { return j.name == name }) {
			log.Fatalf("there is no job named %q", name)
		}
	}
	for _, j := range jobs {
		if flag.NArg() > 0 && !slices.Contains(flag.Args(), j.name) {
			continue
		}
		w, err := world.New(*bin)
		if err != nil {
			log.Fatal(err)
		}
		w.Model.Forget = true
		b := &bench{w, j.name}
		j.run(b)
		b.check(len(w.Model.Faults()) == 0, "the model refused requests: %q", w.Model.Faults())
		b.must(w.Close())
	}
}

type bench struct {
	*world.World
	name string
}

func (b *bench) check(holds bool, format string, args ...any) {
	if !holds {
		b.Crash()
		log.Fatalf("%s: %.2000s\nIts files are in %s.", b.name, fmt.Sprintf(format, args...), b.Root)
	}
}

func (b *bench) must(err error) { b.check(err == nil, "%v", err) }

func (b *bench) report(what, format string, args ...any) {
	fmt.Printf("%-14s %-44s %s\n", b.name, what, fmt.Sprintf(format, args...))
}

func (b *bench) reportTime(what string, took time.Duration) {
	b.report(what, "%.1f ms", float64(took.Microseconds())/1000)
}

// covey times a command that must succeed.
func (b *bench) covey(args ...string) (stdout string, took time.Duration) {
	began := time.Now()
	result, err := b.Covey(context.Background(), args...)
	took = time.Since(began)
	b.check(err == nil && result.Status == 0, "covey %q: %v: %s", args, err, result.Stderr)
	return result.Stdout, took
}

// run times a job, and the gap between each reply and the next request.
func (b *bench) run(job string, steps ...s.Step) (took time.Duration, gaps []time.Duration) {
	var last time.Time
	var timed []s.Step
	for _, step := range append(steps, s.Say(s.Answer(job))) {
		timed = append(timed, s.Func(func(ctx context.Context, request *s.Request) s.Reply {
			if !last.IsZero() {
				gaps = append(gaps, time.Since(last))
			}
			defer func() { last = time.Now() }()
			return step.Give(ctx, request)
		}))
	}
	b.Model.Script(job, timed...)
	stdout, took := b.covey("run", "--auto", s.Prompt(job))
	b.check(strings.Contains(stdout, s.Answer(job)), "%s gave no answer", job)
	return took, gaps
}

// told checks what a job's last request says of its calls.
func (b *bench) told(job string, wanted ...string) {
	results := strings.Join(b.Model.Requests(job)[0].Results(), "\n")
	for _, want := range wanted {
		b.check(strings.Contains(results, want), "%s was not told %q, but: %s", job, want, results)
	}
}

func (b *bench) holds(name, want string) {
	data, err := os.ReadFile(filepath.Join(b.Repo, name))
	b.check(err == nil && strings.Contains(string(data), want), "%s lacks %q (%v)", name, want, err)
}

func (b *bench) git(args ...string) {
	_, err := b.Git(args...)
	b.must(err)
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}
