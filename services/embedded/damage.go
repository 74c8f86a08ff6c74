package embedded

import (
	"fmt"
	"strings"
	"sync"

	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/log/tag"
)

// OnDamage wraps a server's logger, and calls damaged the first time that SQLite finds the database
// corrupt. Temporal itself retries for ever, and keeps nothing of SQLite's error but its text.
func OnDamage(logger log.Logger, damaged func()) log.Logger {
	return damageWatch{logger, sync.OnceFunc(damaged)}
}

type damageWatch struct {
	log.Logger
	damaged func()
}

func (w damageWatch) Error(message string, tags ...tag.Tag) {
	w.Logger.Error(message, tags...)
	for _, t := range tags {
		if t.Key() != "error" {
			continue
		}
		if text := fmt.Sprint(t.Value()); strings.Contains(text, "database disk image is malformed") || strings.Contains(text, "file is not a database") {
			w.damaged()
		}
	}
}
