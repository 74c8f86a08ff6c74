package main

import (
	"context"

	"github.com/covey-dev/covey/clients/web/webtest"
)

// console times a page from the start of its load until the session is drawn.
func (b *bench) console() {
	if err := webtest.Missing(); err != nil {
		b.report("skipped", "%v", err)
		return
	}
	times, err := b.OpenLarge(context.Background(), 10_000, 1000)
	b.must(err)
	for i, what := range []string{"open 10,000 steps", "open a fan-out of 1,000: its chat", "open a fan-out of 1,000: its timeline"} {
		b.report(what, "%s ms", times[i])
	}
}
