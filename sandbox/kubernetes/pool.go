package kubernetes

import (
	"context"
	"log/slog"
	"time"

	"github.com/covey-dev/covey/sandbox/container"
)

// upkeep is how often the pool replaces dead pods and tries again, and orphans are sought.
const upkeep = 30 * time.Second

// keepWarm holds one place of the pool: it offers a running pod of the default image until it is
// taken, and then makes the next. A pod serves one sandbox, and never returns.
func (b *Backend) keepWarm(p *pods) {
	for b.life.Err() == nil {
		box, err := p.make(b.life, p.template.image)
		if err == nil {
			b.offer(box)
		} else if b.life.Err() == nil {
			slog.Warn("a warm sandbox could not be started", "error", err)
			pause(b.life)
		}
	}
}

func (b *Backend) offer(box *container.Box) {
	for box.Alive() && b.life.Err() == nil {
		select {
		case b.warm <- box:
			return
		case <-b.life.Done():
		case <-time.After(upkeep):
		}
	}
	_ = box.Close() // What stays is collected later.
}

// take returns a warm pod if there is one of that image, and else a new one.
func (b *Backend) take(ctx context.Context, p *pods, image string) (*container.Box, error) {
	for image == p.template.image {
		select {
		case box := <-b.warm:
			if box.Alive() {
				return box, nil
			}
			_ = box.Close() // What stays is collected later.
		default:
			return p.make(ctx, image)
		}
	}
	return p.make(ctx, image)
}

func (b *Backend) keepCollecting(p *pods) {
	for pause(b.life); b.life.Err() == nil; pause(b.life) {
		if err := p.collect(b.life); err != nil && b.life.Err() == nil {
			slog.Warn("orphaned sandboxes could not be collected", "error", err)
		}
	}
}

func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(upkeep):
	}
}
