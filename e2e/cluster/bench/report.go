package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/covey-dev/covey/e2e/cluster/rig"
	"github.com/covey-dev/covey/e2e/world"
)

const (
	// tick is the unit of the times in /proc.
	tick = 10 * time.Millisecond
	// The report sizes a cluster for so many agents, with so many times the cores that they would use.
	sizedFor, headroom = 10_000, 2
)

type part struct {
	name      string
	processes []*rig.Process
}

type parts []part

func partsOf(cluster *rig.Rig) parts {
	return parts{
		{"gateways", cluster.Gateways}, {"agent workers", cluster.Workers}, {"hosts and sandboxes", cluster.Hosts},
		{"Temporal", []*rig.Process{cluster.Temporal}}, {"PostgreSQL", []*rig.Process{cluster.Postgres}},
		{"Redis", []*rig.Process{cluster.Redis}}, {"S3", []*rig.Process{cluster.S3}},
	}
}

type use struct {
	megabytes float64
	processor time.Duration
}

// measure returns each part's use, and then their sum.
func (all parts) measure() []use {
	uses := make([]use, len(all)+1)
	for i, part := range all {
		for _, p := range part.processes {
			uses[i].megabytes += world.MemoryMB(p.Pid())
			for _, pid := range append(world.Descendants(p.Pid()), p.Pid()) {
				uses[i].processor += processorTime(pid)
			}
		}
		uses[len(all)].megabytes += uses[i].megabytes
		uses[len(all)].processor += uses[i].processor
	}
	return uses
}

// processorTime includes that of the children that a process has waited for.
func processorTime(pid int) (total time.Duration) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:])); len(fields) > 14 {
		for _, field := range fields[11:15] {
			ticks, _ := strconv.Atoi(field)
			total += time.Duration(ticks) * tick
		}
	}
	return total
}

func report(p plan, s steps, all parts, idle, before, after []use) {
	percentile := func(n int) time.Duration { return s.overheads[(len(s.overheads)*n+99)/100-1].Round(time.Millisecond) }
	fmt.Printf("%d agents on %d cores, %s steps, replies of %v, for %v\n", p.agents, runtime.NumCPU(), p.tool, p.reply, p.span)
	stalled, _ := slices.BinarySearch(s.taken, 1)
	fmt.Printf("steps by one agent: fewest %d, median %d, most %d; %d took none\n", s.taken[0], s.taken[p.agents/2], s.taken[p.agents-1], stalled)
	fmt.Printf("steps a second: %.1f (%.1f with no overhead)\n", float64(s.finished)/p.span.Seconds(), float64(p.agents)/p.reply.Seconds())
	fmt.Printf("overhead per step: p50 %v, p99 %v, most %v\n\n", percentile(50), percentile(99), percentile(100))
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "\tMB when idle\tMB per agent\tprocessor ms per step\tcores for 10,000\tGB for 10,000")
	for i, part := range append(all, part{name: "all"}) {
		perAgent := (after[i].megabytes - idle[i].megabytes) / float64(p.agents)
		perStep := (after[i].processor - before[i].processor).Seconds() / float64(s.finished)
		fmt.Fprintf(table, "%s\t%.0f\t%.2f\t%.1f\t%.1f\t%.1f\n", part.name, idle[i].megabytes, perAgent, perStep*1000,
			headroom*perStep*sizedFor/p.reply.Seconds(), (idle[i].megabytes+perAgent*sizedFor)/1000)
	}
}
