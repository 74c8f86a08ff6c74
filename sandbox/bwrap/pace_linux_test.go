package bwrap

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestStartsWaitOnlyWhileManyAreAliveAndEveryCoreIsBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var busy atomic.Bool
		p := &pacer{turn: make(chan struct{}, 1), gap: time.Second, allowed: 2, busy: busy.Load}
		expect := func(what string, want time.Duration) {
			t.Helper()
			began := time.Now()
			if err := p.wait(t.Context()); err != nil || time.Since(began) != want {
				t.Errorf("%s waited %v (%v), want %v", what, time.Since(began), err, want)
			}
		}
		busy.Store(true)
		expect("the first", 0)
		expect("the second", 0)
		expect("one too many on a busy machine", time.Second)
		time.Sleep(time.Second)
		expect("a lone start", 0)
		busy.Store(false)
		expect("one on an idle machine", freeLooks*lookEvery)
		busy.Store(true)
		for range 4 {
			p.ended()
		}
		expect("one after the others have ended", 0)
	})
}
