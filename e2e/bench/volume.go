package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/covey-dev/covey/clients/sdk"
	s "github.com/covey-dev/covey/e2e/scripted"
	"github.com/covey-dev/covey/e2e/world"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const longSteps = 10_000

// long runs one job of 10,000 steps, and then opens it in a daemon that has never seen it.
func (b *bench) long() {
	const tenth = longSteps / 10
	b.Context = 60_000
	b.writeSources("", 2000)
	b.must(b.Commit())
	b.run("hello")
	daemon := b.Daemon()
	var steps []s.Step
	var memory []float64
	for i := range longSteps {
		step := cycle(i / 5)[[]int{0, 1, 2, 3, 1}[i%5]]
		steps = append(steps, s.Func(func(ctx context.Context, request *s.Request) s.Reply {
			if i%tenth == tenth-1 {
				memory = append(memory, world.MemoryMB(daemon))
			}
			return step.Give(ctx, request)
		}))
	}
	took, gaps := b.run("long", steps...)
	b.holds(sourcePath(1999), "return edited")
	b.report("10,000 steps", "%.0f s, %d compactions", took.Seconds(), b.Model.Count(s.Aside)-2)
	for _, k := range []int{0, 1, 4, 9} {
		b.report(fmt.Sprintf("tenth %d: a step, and memory", k+1), "%.1f ms, %.0f MB", median(gaps[k*tenth:(k+1)*tenth]).Seconds()*1000, memory[k])
	}

	b.covey("stop")
	b.covey("session", "list")
	b.reportTime("open it in the terminal interface", b.onScreen(s.Answer("long"), "--continue"))
	_, took = b.covey("session", "show")
	b.reportTime("print all of it: covey session show", took)
	stdout, took := b.covey("resume")
	b.check(strings.Contains(stdout, s.Answer("long")), "resume printed %q", stdout)
	b.reportTime("covey resume, for its answer", took)
	_, took = b.covey("run", "--continue", s.Prompt("more"))
	b.reportTime("one more prompt, in a new daemon", took)
}

func (b *bench) sessions() {
	const count = 10_000
	b.run("hello")
	ctx := context.Background()
	client, err := sdk.Dial(ctx, b.Env())
	b.must(err)
	defer client.Close()
	first, err := client.ListSessions(ctx, &coveyv1.ListSessionsRequest{})
	b.must(err)
	var forks sync.WaitGroup
	for range 20 {
		forks.Go(func() {
			for range count / 20 {
				_, err := client.ForkSession(ctx, &coveyv1.ForkSessionRequest{SessionId: first.GetSessions()[0].GetId()})
				b.must(err)
			}
		})
	}
	forks.Wait()

	for _, limit := range []int{50, count} {
		var times []time.Duration
		for range 5 {
			stdout, took := b.covey("session", "list", "--max-count", fmt.Sprint(limit))
			b.check(strings.Count(stdout, "ses_") == limit, "listed %d", strings.Count(stdout, "ses_"))
			times = append(times, took)
		}
		b.reportTime(fmt.Sprintf("covey session list: %d of %d", limit, count), median(times))
	}
}

func (b *bench) bulk() {
	b.writeSources("", 10_000)
	b.must(b.Commit())
	b.fanOut("first", []int{0})
	merge := func(what, command string) {
		var ended time.Time
		b.Model.Script("child", s.Bash(command), s.Func(func(context.Context, *s.Request) s.Reply {
			ended = time.Now()
			return s.Say("done")
		}))
		reportMemory := b.watchMemory()
		b.run("root", s.Task("child"))
		b.reportTime("merge of "+what, time.Since(ended))
		b.told("root", `state="completed"`)
		reportMemory("  peak memory")
	}
	merge("10,000 changed files", "git ls-files 'area*' | xargs sed -i s/normalise/tidy/")
	b.holds(sourcePath(9999), "tidy")
	merge("a 100 MB file", "yes 'a line of the big file' | head -c 100000000 > big.txt; echo the-end >> big.txt")
	b.holds("big.txt", "the-end")

	_, gaps := b.run("big", s.Read("big.txt"), s.Call("grep", s.Args{"pattern": "the-end"}))
	b.told("big", "a line of the big file", "big.txt:")
	b.reportTime("read in that file", gaps[0])
	b.reportTime("grep in that file", gaps[1])

	reportMemory := b.watchMemory()
	_, gaps = b.run("loud", s.Bash("echo first-line; yes | head -c 1000000000; echo last-line"))
	b.told("loud", "first-line", "last-line")
	b.reportTime("a command that prints 1 GB", gaps[0])
	reportMemory("  peak memory")
}
