package e2e_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	s "github.com/covey-dev/covey/e2e/scripted"
)

var record = flag.String("record", "", "first write the stored data of this release, as a fixture")

const releases = "testdata/releases"

// atFixedPaths shows Covey the same home and project on every machine, since a store holds their paths.
func (u *user) atFixedPaths() {
	u.Under = []string{
		"bwrap", "--dev-bind", "/", "/", "--tmpfs", "/srv", "--bind", u.Home, "/srv/home", "--bind", u.Repo, "/srv/project",
		"--setenv", "HOME", "/srv/home", "--chdir", "/srv/project",
	}
}

// system runs a program other than Covey, in the tests' own folder and environment.
func (u *user) system(words ...string) string {
	u.t.Helper()
	output, err := exec.CommandContext(u.context(), words[0], words[1:]...).CombinedOutput()
	if err != nil {
		u.t.Fatalf("%q: %v\n%s", words, err, output)
	}
	return string(output)
}

// recordRelease stores a finished job, and one that a crash cut off while a subagent had unmerged work.
func (u *user) recordRelease(folder string) {
	u.atFixedPaths()
	u.write("notes.txt", "one\ntwo\n")
	u.write("old.txt", "old\n")
	u.must(u.Commit())
	u.write("draft.txt", "uncommitted\n")
	u.Model.Script("finished", s.Edit("notes.txt", "two", "three"), s.Bash("rm old.txt; echo more >>draft.txt"), s.Task("merged"))
	u.Model.Script("merged", s.Write("new.txt", "new\n"))
	u.run("finished", "--title", "finished")
	export := u.covey("export")
	u.Model.Script("open", s.Task("unmerged"))
	u.Model.Script("unmerged", s.Write("late.txt", "late\n"), s.NewGate().Then(s.Say("never")))
	u.detach("open", "--title", "open")
	u.awaitRequests(2, "unmerged")
	u.Crash()

	u.must(os.MkdirAll(folder, 0o755))
	u.must(os.WriteFile(filepath.Join(folder, "export.jsonl"), []byte(export), 0o644))
	store := filepath.Join(folder, "store.tar.gz")
	u.system("tar", "-czf", store, "--owner=0", "--group=0", "--numeric-owner", "--sort=name", "--exclude=*.sample",
		"--exclude=covey/run", "--exclude=host/temp", "--exclude=host/scratch", "--exclude=work/work", "-C", u.Root, "home/.local/share/covey", "project")
	everything := export + u.system("gzip", "-dc", store)
	for _, local := range []string{u.Root, u.Bin, u.Vars["PATH"], u.Vars["SCRIPTED_KEY"]} {
		if strings.Contains(everything, local) {
			u.t.Fatalf("the fixture holds %q", local)
		}
	}
}

// unpack gives the user the home and the checkout that a release left.
func (u *user) unpack(release string) {
	u.atFixedPaths()
	u.must(os.RemoveAll(u.Repo))
	// The files get today's time, or the snapshots would have expired.
	u.system("tar", "-xmpzf", filepath.Join(releases, release, "store.tar.gz"), "--no-same-owner", "-C", u.Root)
}

func (u *user) sessionTitled(title string) string {
	u.t.Helper()
	var sessions []struct{ ID, Title string }
	u.must(json.Unmarshal([]byte(u.covey("session", "list", "--format", "json")), &sessions))
	for _, session := range sessions {
		if session.Title == title {
			return session.ID
		}
	}
	u.t.Fatalf("no session is titled %q: %v", title, sessions)
	return ""
}

func TestEachReleasesStoreAndExportStillWork(t *testing.T) {
	t.Parallel()
	if *record != "" {
		newSerialUser(t).recordRelease(filepath.Join(releases, *record))
	}
	folders, err := os.ReadDir(releases)
	if err != nil {
		t.Fatal(err)
	}
	for _, release := range folders {
		t.Run(release.Name(), func(t *testing.T) {
			u := newUser(t)
			u.unpack(release.Name())
			u.resume("open")
			u.holds("late.txt", "late\n")

			finished := u.sessionTitled("finished")
			u.contains(u.covey("diff", "-s", finished), "-two\n+three\n", "+new\n")
			u.covey("undo", "-s", finished)
			for name, want := range map[string]string{"notes.txt": "one\ntwo\n", "old.txt": "old\n", "draft.txt": "uncommitted\n", "new.txt": missing} {
				u.holds(name, want)
			}
			u.covey("redo", "-s", finished)
			u.holds("draft.txt", "uncommitted\nmore\n")

			export, err := filepath.Abs(filepath.Join(releases, release.Name(), "export.jsonl"))
			u.must(err)
			for job, session := range map[string]string{"stored": finished, "imported": strings.TrimSpace(u.covey("import", export))} {
				u.run(job, "-s", session)
				if !u.last(job).Holds(s.Answer("merged")) || !bytes.Contains(u.last(job).Body, []byte("rm old.txt")) {
					t.Errorf("the %s conversation is not whole", job)
				}
			}
		})
	}
}

// stored describes all that the data folder holds, but for the daemon's socket, locks and own log.
func (u *user) stored() map[string]string {
	files := map[string]string{}
	u.must(filepath.Walk(u.Env().DataDir(), func(path string, info fs.FileInfo, err error) error {
		if path == u.Env().RunDir() {
			return fs.SkipDir
		} else if err != nil || info.IsDir() {
			files[path] = "a folder"
			return err
		}
		content, err := os.ReadFile(path)
		files[path] = fmt.Sprint(info.Mode(), info.ModTime(), string(content))
		return err
	}))
	return files
}

func TestANewerStoreIsRefusedUntouched(t *testing.T) {
	for _, part := range []string{"log", "snapshots", "something new"} {
		t.Run(part, func(t *testing.T) {
			u := newUser(t)
			u.unpack("0.1.0") // It has a write-ahead log, which merely opening the database would fold in.
			u.must(os.WriteFile(filepath.Join(u.Env().DataDir(), "format"), fmt.Appendf(nil, "{%q: 999}", part), 0o600))
			before := u.stored()
			for _, command := range [][]string{{"resume"}, {"undo"}, {"run", "anything"}} {
				u.contains(u.exits(1, command...).Stderr, "a newer Covey wrote", part+": format 999", "upgrade Covey")
			}
			if !maps.Equal(u.stored(), before) {
				t.Error("the store was changed")
			}
		})
	}
}

func TestADowngradeLeavesTheNewerDaemonRunning(t *testing.T) {
	u := newUser(t)
	u.run("first")
	daemon, path := u.Daemon(), filepath.Join(u.Env().DataDir(), "format")
	formats, err := os.ReadFile(path)
	u.must(err)
	u.must(os.WriteFile(path, bytes.Replace(formats, []byte(`"log":`), []byte(`"log":99`), 1), 0o600))
	installed, later := filepath.Join(u.Root, "bin"), time.Now().Add(time.Hour)
	u.system("cp", "-R", u.Bin, installed)
	u.must(os.Chtimes(filepath.Join(installed, "coveyd"), later, later))
	u.Bin = installed
	u.contains(u.exits(1, "session", "list").Stderr, "upgrade Covey")
	if u.Daemon() != daemon {
		t.Error("the daemon that can read the store has gone")
	}
}
