package index

import (
	"context"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/covey-dev/covey/sandbox/tree"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "40")
	os.Exit(m.Run())
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
	Cleanup(func())
}

// A checkout is a repository, with a home and a store of its own.
type checkout struct {
	t                 failer
	root, home, store string
	tree              *tree.Tree
	index             *Index
}

func newCheckout(t failer) *checkout {
	c := &checkout{t: t}
	dir, err := os.MkdirTemp("", "index")
	c.must(err)
	t.Cleanup(func() {
		c.close()
		_ = os.RemoveAll(dir)
	})
	dir, err = filepath.EvalSymlinks(dir)
	c.must(err)
	c.root, c.home, c.store = dir+"/root", dir+"/home", dir+"/store"
	c.must(os.Mkdir(c.root, 0o755))
	c.sh("git init -q --template=")
	return c
}

func (c *checkout) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%v", err)
	}
}

func (c *checkout) env() []string {
	return []string{"HOME=" + c.home, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_LITERAL_PATHSPECS=1"}
}

func (c *checkout) sh(script string, args ...string) {
	c.t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env = c.root, c.env()
	if out, err := cmd.CombinedOutput(); err != nil {
		c.t.Fatalf("%s: %v: %s", script, err, out)
	}
}

func writeFile(path, content string) error {
	_ = os.MkdirAll(filepath.Dir(path), 0o755)
	return os.WriteFile(path, []byte(content), 0o644)
}

func (c *checkout) write(path, content string) { c.must(writeFile(c.root+"/"+path, content)) }

// open starts, or starts again, an index that builds only when a search makes it.
func (c *checkout) open(buildCost int64) {
	c.close()
	var err error
	c.tree, err = tree.Open(c.root, c.env()...)
	c.must(err)
	c.index = open(c.tree, c.store, time.Hour, buildCost)
}

func (c *checkout) close() {
	if c.index != nil {
		c.must(c.index.Close())
		c.must(c.tree.Close())
	}
}

// build waits until no more is to be indexed.
func (c *checkout) build() {
	cursor, err := c.tree.Sync(context.Background())
	c.must(err)
	for range 2 { // The first build may be one that began earlier.
		c.index.refresh(cursor)
		c.index.mu.Lock()
		b := c.index.build
		c.index.mu.Unlock()
		if b != nil {
			<-b.done
		}
	}
}

type call struct {
	Tool    string `json:"-"`
	Pattern string `json:"pattern"`
	Path    string `json:"path,omitempty"`
	Include string `json:"include,omitempty"`
}

func (call call) arguments() string {
	arguments, _ := json.Marshal(call)
	return string(arguments)
}

// candidates returns them joined by spaces, or "walk".
func (c *checkout) candidates(call call, differing ...string) string {
	candidates, err := c.index.Candidates(context.Background(), call.Tool, call.arguments(), c.root, differing)
	if err != nil {
		return err.Error()
	} else if candidates == nil {
		return "walk"
	} else if len(candidates.Through) > 0 {
		return "the first"
	}
	var paths []string
	for _, path := range candidates.Paths {
		paths = append(paths, string(path))
	}
	return strings.Join(paths, " ")
}

func (c *checkout) expect(pattern, want string) {
	c.t.Helper()
	if got := c.candidates(call{Tool: "grep", Pattern: pattern}); got != want {
		c.t.Fatalf("%s: got %q, want %q", pattern, got, want)
	}
}
