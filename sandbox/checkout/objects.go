package checkout

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/snapshot"
)

// A repository reads git's objects. Whatever it cannot read counts as not being there.
type repository struct {
	root, top string
	env       config.Env
}

func (r *recorder) repository(top string) repository { return repository{r.tree.Root(), top, r.env} }

func (r repository) folder() string { return filepath.Join(r.root, r.top) }

// git runs a command that neither writes, fetches nor starts a program, and has read consume its output.
func (r repository) git(input string, read func(*bufio.Reader), args ...string) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	git := exec.CommandContext(ctx, "git", append([]string{"--git-dir=.git", "--work-tree=.", "-c", "core.fsmonitor=false"}, args...)...)
	git.Dir, git.Stdin = r.folder(), strings.NewReader(input)
	git.Env = []string{"GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none", "GIT_NO_REPLACE_OBJECTS=1"}
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"} {
		if value := r.env.Get(name); value != "" {
			git.Env = append(git.Env, name+"="+value)
		}
	}
	out, err := git.StdoutPipe()
	if err != nil || git.Start() != nil {
		return
	}
	read(bufio.NewReaderSize(out, 64<<10))
	cancel()
	_ = git.Wait()
}

func (r repository) output(input string, args ...string) (text string) {
	r.git(input, func(out *bufio.Reader) {
		all, _ := io.ReadAll(out)
		text = string(all)
	}, args...)
	return text
}

// readSize reads the line that cat-file prints for an object, and gives -1 if it is missing.
func readSize(out *bufio.Reader) int64 {
	line, _ := out.ReadString('\n')
	if size, err := strconv.ParseInt(strings.TrimSpace(line), 10, 64); err == nil {
		return size
	}
	return -1
}

func (r repository) sizes(ids []string) []int64 {
	sizes := slices.Repeat([]int64{-1}, len(ids))
	r.git(strings.Join(ids, "\n")+"\n", func(out *bufio.Reader) {
		for i := range sizes {
			sizes[i] = readSize(out)
		}
	}, "cat-file", "--buffer", "--batch-check=%(objectsize)")
	return sizes
}

// converted returns the repository's borrowed files whose objects are not the bytes on disk.
// attributeFiles are the checkout's; unless they or the settings ask for a conversion, none is.
func (r repository) converted(attributeFiles []string, known map[string]record) (converted []string) {
	settings := r.output("", "config", "--get-regexp", `^core\.(autocrlf|attributesfile)$`)
	g, _ := findGitFolder(r.folder())
	userDir := cmp.Or(r.env.Get("XDG_CONFIG_HOME"), filepath.Join(r.env.Home(), ".config"))
	var rules strings.Builder
	for _, file := range append(attributeFiles, filepath.Join(g.common, "info", "attributes"), follow(userDir, "git/attributes"), "/etc/gitattributes") {
		rules.WriteString(readLine(file) + "\n")
	}
	if settings == "" && !regexp.MustCompile(`\s(text|eol|crlf|ident|filter|working-tree-encoding)\b`).MatchString(rules.String()) {
		return nil
	}
	var names, inside, ids []string
	for name, old := range known {
		if old.source == inGit && old.repository == r.top {
			names, ids = append(names, name), append(ids, old.id)
		}
	}
	differs := map[string]bool{}
	for i, size := range r.sizes(ids) {
		differs[names[i]] = size != known[names[i]].size
	}
	slices.Sort(names)
	// A filter may keep the size.
	if strings.Contains(rules.String(), "filter") || strings.Contains(settings, "attributesfile") {
		for _, name := range names {
			inside = append(inside, strings.TrimPrefix(name[len(r.top):], "/"))
		}
		fields := strings.Split(r.output(strings.Join(inside, "\x00"), "check-attr", "-z", "--stdin", "filter"), "\x00")
		for i, name := range names {
			differs[name] = differs[name] || 3*i+2 >= len(fields) || fields[3*i+2] != "unspecified" && fields[3*i+2] != "unset"
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !differs[name] })
}

func (r repository) lfsFolder() string {
	g, _ := findGitFolder(r.folder())
	return filepath.Join(g.common, "lfs", "objects")
}

func (r repository) usesLFS() bool {
	_, err := os.Stat(r.lfsFolder())
	return err == nil
}

// fetch copies the old versions of paths from git into the store, where git's own pruning cannot
// reach them, and adds those that it could get to sides.
func (r repository) fetch(store *snapshot.Store, paths []string, known map[string]record, sides map[string]*coveyv1.FileVersion) {
	var ids strings.Builder
	for _, path := range paths {
		ids.WriteString(known[path].id + "\n")
	}
	r.git(ids.String(), func(out *bufio.Reader) {
		for _, path := range paths {
			size := readSize(out)
			if size < 0 {
				continue
			}
			hash, err := store.PutReader(out, size)
			if _, endErr := out.Discard(1); err != nil || endErr != nil {
				return
			}
			old := known[path]
			version := &coveyv1.FileVersion{Hash: hash, Mode: old.mode}
			if old.converted || size != old.size {
				version = r.fetchLFS(store, version, old.size)
			}
			if version != nil {
				sides[path] = version
			}
		}
	}, "cat-file", "--buffer", "--batch=%(objectsize)")
}

// fetchLFS stores the content that an LFS pointer stands for, or returns nil.
func (r repository) fetchLFS(store *snapshot.Store, pointer *coveyv1.FileVersion, size int64) *coveyv1.FileVersion {
	text, _, _ := store.Text(pointer)
	match := regexp.MustCompile(`(?m)^oid sha256:(([0-9a-f]{2})([0-9a-f]{2})[0-9a-f]{60})$`).FindStringSubmatch(text)
	if match == nil || size > maxTracked {
		return nil
	}
	version, err := store.PutFile(filepath.Join(r.lfsFolder(), match[2], match[3], match[1]))
	if got, _ := store.Size(version.GetHash()); err != nil || got != size {
		return nil
	}
	version.Mode = pointer.Mode
	return version
}
