package checkout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/permission"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/sandbox/tree"
)

// ignoredRecheck is how long a search of the ignored folders, which nothing watches, is trusted.
const ignoredRecheck = time.Minute

// deniedFiles remembers the files that each list of rules denies.
type deniedFiles struct {
	mu      sync.Mutex
	byRules map[string]*denials
}

type denials struct {
	cursor          tree.Cursor
	listed, ignored map[string]bool
	ignoredVersion  uint64
	searched        map[string]time.Time // By ignored folder.
}

// Denies reports whether rules deny any path at all.
func Denies(rules []*workerv1.ReadRule) bool {
	return slices.ContainsFunc(rules, func(rule *workerv1.ReadRule) bool { return rule.Action == string(config.Deny) })
}

// Denied returns the files, ignored ones too, that `read` rules deny. Some may be gone.
func (c *Checkout) Denied(ctx context.Context, rules []*workerv1.ReadRule) ([]string, error) {
	cursor, err := c.Tree.Sync(ctx)
	if errors.Is(err, tree.ErrTooLarge) {
		return nil, fmt.Errorf("cannot hide the files that a read rule denies: %s has %w", c.Tree.Root(), err)
	} else if err != nil {
		return nil, err
	}
	var key strings.Builder
	for _, rule := range rules {
		key.WriteString(rule.Pattern + "\x00" + rule.Action + "\x00")
	}
	c.denied.mu.Lock()
	defer c.denied.mu.Unlock()
	if c.denied.byRules == nil || len(c.denied.byRules) > 32 {
		c.denied.byRules = map[string]*denials{}
	}
	d := c.denied.byRules[key.String()]
	if d == nil {
		d = &denials{listed: map[string]bool{}, ignored: map[string]bool{}, searched: map[string]time.Time{}}
		c.denied.byRules[key.String()] = d
	}
	judge := func(into map[string]bool, path string) {
		if !strings.HasSuffix(path, "/") && permission.ReadActionIn(rules, c.Tree.Root(), path) == config.Deny {
			into[path] = true
		}
	}
	paths, ok := c.Tree.Since(d.cursor)
	if d.cursor = cursor; !ok {
		c.Tree.Paths("", "", func(prefix, name string) bool {
			judge(d.listed, prefix+name)
			return true
		})
	}
	for _, path := range paths {
		judge(d.listed, path)
	}
	if version := c.Tree.IgnoredVersion(); version != d.ignoredVersion || time.Since(d.searched[""]) > ignoredRecheck {
		d.ignoredVersion, d.searched[""] = version, time.Now()
		d.searchIgnored(c.Tree, func(path string) { judge(d.ignored, path) })
	}
	return slices.AppendSeq(slices.Collect(maps.Keys(d.listed)), maps.Keys(d.ignored)), nil
}

func (d *denials) searchIgnored(t *tree.Tree, judge func(string)) {
	for _, ignored := range t.Ignored() {
		if judge(ignored); !strings.HasSuffix(ignored, "/") || time.Since(d.searched[ignored]) < ignoredRecheck {
			continue
		}
		d.searched[ignored] = time.Now()
		_ = filepath.WalkDir(filepath.Join(t.Root(), ignored), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				judge(strings.TrimPrefix(path[len(t.Root()):], "/"))
			}
			return nil
		})
	}
}
