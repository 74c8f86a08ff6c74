package tree

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "25")
	os.Exit(m.Run())
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
	Cleanup(func())
}

// A checkout is a folder with a home of its own.
type checkout struct {
	t          failer
	root, home string
}

func newFolder(t failer) *checkout {
	dir, err := os.MkdirTemp("", "tree")
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	c := &checkout{t, dir + "/root", dir + "/home"}
	c.must(os.Mkdir(c.root, 0o755))
	c.must(os.MkdirAll(c.home+"/.config/git", 0o755))
	return c
}

func newCheckout(t failer, script string) *checkout {
	c := newFolder(t)
	c.sh("git init -q --template= && mkdir .git/info\n" + script)
	return c
}

func (c *checkout) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%v", err)
	}
}

func (c *checkout) env() []string {
	return []string{
		"HOME=" + c.home, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_LITERAL_PATHSPECS=1",
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com",
	}
}

func (c *checkout) sh(script string, args ...string) string {
	c.t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = c.root, c.env(), &stderr
	out, err := cmd.Output()
	if err != nil {
		c.t.Fatalf("%s: %v: %s", script, err, &stderr)
	}
	return string(out)
}

func (c *checkout) open(watch bool) *Tree {
	tree, err := open(c.root, c.env(), watch, MaxPlainEntries)
	c.must(err)
	c.t.Cleanup(func() { _ = tree.Close() })
	c.sync(tree)
	return tree
}

func (c *checkout) sync(tree *Tree) Cursor {
	c.t.Helper()
	cursor, err := tree.Sync(context.Background())
	c.must(err)
	return cursor
}

func paths(tree *Tree) []string {
	var all []string
	for e := range tree.Files() {
		all = append(all, e.Path)
	}
	slices.Sort(all)
	return all
}

func (c *checkout) equal(what string, got []string, want string) {
	c.t.Helper()
	if !slices.Equal(got, strings.Fields(want)) {
		c.t.Fatalf("%s: got %q, want %q", what, got, want)
	}
}
