package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/covey-dev/covey/clients/sdk"
	s "github.com/covey-dev/covey/e2e/scripted"
	"github.com/covey-dev/covey/e2e/world"
	"github.com/covey-dev/covey/sandbox/layer"
)

// mapOver times a map with a check, in which each subagent edits one file.
func (b *bench) mapOver(n int) {
	b.writeSources("", n)
	b.must(b.Commit())
	b.fanOut("first", []int{0})
	b.git("checkout", "-q", ".")
	daemon := b.Daemon()
	memory := map[int]*atomic.Int64{n / 10: {}, n / 2: {}, n - 1: {}}
	var targets []string
	for i := range n {
		b.Model.Script(fmt.Sprint(i), s.Func(func(ctx context.Context, request *s.Request) s.Reply {
			if sample := memory[i]; sample != nil {
				sample.Store(int64(world.MemoryMB(daemon)))
			}
			return cycle(i)[2].Give(ctx, request)
		}))
		targets = append(targets, fmt.Sprint(i))
	}
	b.must(b.Write("../targets", strings.Join(targets, "\n")))
	reportMemory := b.watchMemory()
	table, took := b.covey("map", "--from", "cat ../targets", "--jobs", "16", "--independent",
		"--check", "grep -q edited area$((COVEY_TARGET / 2500))/package$((COVEY_TARGET / 50))/file{}.go", "Do [[job:{}]]")
	b.check(strings.Count(table, " merged ") == n, "the report is:\n%s", table)
	for i := range n {
		b.holds(sourcePath(i), "return edited")
	}
	b.report("map", "%.1f s, %.0f ms a target", took.Seconds(), took.Seconds()*1000/float64(n))
	b.report("memory at a tenth, at half and at the end", "%d MB, %d MB, %d MB", memory[n/10].Load(), memory[n/2].Load(), memory[n-1].Load())
	reportMemory("peak memory")
	b.reportHistory()
	b.report("disk: host, log, Temporal", "%d MB, %d MB, %d MB", layer.Size(filepath.Join(b.Env().DataDir(), "host"))>>20,
		layer.Size(filepath.Join(b.Env().DataDir(), "covey.db"))>>20, layer.Size(b.Env().RunDir())>>20)
}

// reportHistory gives the largest history of any run that continued as new. The others were shorter.
func (b *bench) reportHistory() {
	log, err := os.ReadFile(sdk.LogPath(b.Env()))
	b.must(err)
	runs := regexp.MustCompile(`continuing as new.* events=(\d+) bytes=(\d+)`).FindAllStringSubmatch(string(log), -1)
	b.check(len(runs) > 0, "no workflow continued as new")
	var events, bytes int
	for _, run := range runs {
		length, _ := strconv.Atoi(run[1])
		size, _ := strconv.Atoi(run[2])
		events, bytes = max(events, length), max(bytes, size)
	}
	b.report("largest workflow history", "%d events, %d KB, of %d full ones", events, bytes>>10, len(runs))
}
