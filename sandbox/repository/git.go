package repository

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/program"
	"github.com/covey-dev/covey/sandbox/layer"
)

// git runs commands in a bare repository that this package made.
type git struct {
	dir   string
	env   config.Env
	extra []string
	stdin io.Reader
}

// with adds variables.
func (g git) with(pairs ...string) git {
	g.extra = slices.Concat(g.extra, pairs)
	return g
}

func (g git) given(input string) git {
	g.stdin = strings.NewReader(input)
	return g
}

func (g git) run(ctx context.Context, out io.Writer, args ...string) error {
	command := exec.CommandContext(ctx, "git", args...)
	command.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=none", "LC_ALL=C"}
	if g.dir != "" {
		command.Env = append(command.Env, "GIT_DIR="+g.dir)
	}
	for name := range strings.FieldsSeq("PATH HTTPS_PROXY https_proxy http_proxy NO_PROXY no_proxy SSL_CERT_FILE SSL_CERT_DIR") {
		if value := g.env.Get(name); value != "" {
			command.Env = append(command.Env, name+"="+value)
		}
	}
	if file := g.env.Get("SSL_CERT_FILE"); file != "" {
		command.Env = append(command.Env, "GIT_SSL_CAINFO="+file)
	}
	command.Env = append(command.Env, g.extra...)
	command.Dir, command.Stdin, command.Stdout, command.WaitDelay = "/", g.stdin, out, 10*time.Second
	if err := program.Run("git "+args[0], command); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

func (g git) output(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := g.run(ctx, &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// records splits the output of a command that was given -z.
func (g git) records(ctx context.Context, args ...string) ([]string, error) {
	out, err := g.output(ctx, args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}

// writeFiles makes small files below a folder. A name that ends in a slash is a folder's.
func writeFiles(folder string, files map[string]string) (err error) {
	for name, text := range files {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(folder+"/"+name), 0o755))
		if !strings.HasSuffix(name, "/") {
			err = errors.Join(err, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644))
		}
	}
	return err
}

// gitFolder returns the files of an empty repository.
func gitFolder(shallow []string) map[string]string {
	files := map[string]string{"HEAD": "ref: refs/heads/main\n", "refs/heads/": "", "objects/pack/": ""}
	if len(shallow) > 0 {
		files["shallow"] = strings.Join(shallow, "\n") + "\n"
	}
	return files
}

func (r *Repository) mirror() git { return git{dir: filepath.Join(r.Dir, "git"), env: r.Env} }

// scratch returns a repository that borrows the mirror's objects, until remove. What fails there
// leaves no trace in the mirror. Its checkouts are the blobs' very bytes.
func (r *Repository) scratch(shallow []string) (g git, remove func(), err error) {
	if err := os.MkdirAll(r.Pool.Temp, 0o700); err != nil {
		return g, nil, err
	}
	g.env = r.Env
	if g.dir, err = os.MkdirTemp(r.Pool.Temp, "git"); err != nil {
		return g, nil, err
	}
	remove = func() { _ = layer.Remove(g.dir) } // The next host sweeps what stays.
	files := gitFolder(shallow)
	files["objects/info/alternates"] = r.mirror().dir + "/objects\n"
	files["info/attributes"] = "* -text -filter -ident -working-tree-encoding\n"
	if err := writeFiles(g.dir, files); err != nil {
		remove()
		return g, nil, err
	}
	return g, remove, nil
}
