package bwrap

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// unpaced sandboxes for each core may be alive before any start waits.
	unpaced = 6
	// longestGap, divided by the number of cores, is how far apart sandboxes start on a busy machine.
	longestGap = 200 * time.Millisecond
	// A core counts as free when it is found so this many times in a row.
	freeLooks = 3
	lookEvery = 2 * time.Millisecond
)

// A pacer spreads out the starts of sandboxes while every core is busy. Starting more then would get
// no more done, and would hold memory while those that have begun could finish and give theirs back.
type pacer struct {
	turn chan struct{}
	last time.Time // Guarded by turn.
	gap  time.Duration
	busy func() bool

	alive   atomic.Int64
	allowed int64
}

func newPacer() *pacer {
	cores := runtime.NumCPU()
	return &pacer{turn: make(chan struct{}, 1), gap: longestGap / time.Duration(cores), busy: coresAreBusy, allowed: unpaced * int64(cores)}
}

// wait returns, to one caller after another, once few sandboxes are alive, a core is free or the last
// start is a gap ago. Unless it fails, ended must follow.
func (p *pacer) wait(ctx context.Context) error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for free := 0; free < freeLooks && p.alive.Load() >= p.allowed && time.Since(p.last) < p.gap; {
		select {
		case <-time.After(lookEvery):
		case <-ctx.Done():
			return ctx.Err()
		}
		if free++; p.busy() {
			free = 0
		}
	}
	p.last = time.Now()
	p.alive.Add(1)
	return nil
}

func (p *pacer) ended() { p.alive.Add(-1) }

// coresAreBusy reads how many threads can run at this instant, of which the caller is one.
func coresAreBusy() bool {
	load, _ := os.ReadFile("/proc/loadavg")
	var average float64
	var runnable int
	_, _ = fmt.Sscanf(string(load), "%f %f %f %d/", &average, &average, &average, &runnable)
	return runnable >= max(runtime.NumCPU(), 2)
}
