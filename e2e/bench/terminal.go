package main

import (
	"bytes"
	"context"
	"time"

	"github.com/creack/pty"
)

// onScreen returns the median time from launching the terminal interface until it has drawn a text.
func (b *bench) onScreen(text string, args ...string) time.Duration {
	var times []time.Duration
	for range 5 {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		cmd := b.Command(ctx, args...)
		cmd.Env = append(cmd.Env, "TERM=xterm-256color")
		began := time.Now()
		terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 120})
		b.must(err)
		var drawn []byte
		for piece := make([]byte, 64<<10); !bytes.Contains(drawn, []byte(text)); {
			n, err := terminal.Read(piece)
			drawn = append(drawn, piece[:n]...)
			b.check(err == nil, "the interface never drew %q, but: %q", text, drawn)
		}
		times = append(times, time.Since(began))
		cancel()
		_, _ = cmd.Wait(), terminal.Close() // It has been killed.
	}
	return median(times)
}
