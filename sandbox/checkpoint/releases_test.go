package checkpoint

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gocloud.dev/blob/memblob"
	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/covey-dev/covey/internal/fileset"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	"github.com/covey-dev/covey/sandbox/bucket"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/snapshot"
	"github.com/covey-dev/covey/sandbox/view"
)

var record = flag.String("record", "", "first write the fixture of this release")

const snapshotted = "as it was before\n"

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func emptyLog() Log { return Log{bucket.Top(memblob.OpenBucket(nil)).In("view")} }

func recordCheckpoints(t *testing.T, folder string) {
	ctx, log, temp := t.Context(), emptyLog(), t.TempDir()
	store, views := snapshot.NewStore(temp+"/snapshots", temp), view.NewSet(temp+"/views", layer.Pool{Dir: temp + "/layers", Temp: temp})
	hash, err := store.Put([]byte(snapshotted))
	check(t, err, views.Create(ctx, "view", "fork", view.Overlay, view.Origin{}, nil))
	v, err := views.Get("view")
	check(t, err)
	top := v.Top()
	check(t, os.MkdirAll(top+"/folder", 0o755), os.WriteFile(top+"/folder/script", []byte("true\n"), 0o700),
		os.WriteFile(top+"/gone", nil, 0o600), os.Symlink("folder/script", top+"/link"))
	check(t, log.Append(ctx, &hostv1.Checkpoint{Number: 1, First: 1, LastFiles: 1, WorkspaceId: "workspace"},
		&Body{Contents: []string{hash}, Store: store, View: v, Paths: []string{"folder", "folder/script", "gone", "link"}}))
	check(t, os.Remove(top+"/gone"))
	journal := []*hostv1.Journalled{{Owner: "agent", Name: "call", Entry: &hostv1.JournalEntry{Done: true}}}
	check(t, log.Append(ctx, &hostv1.Checkpoint{Number: 2, First: 1, LastFiles: 2, WorkspaceId: "workspace", Journal: journal}, &Body{View: v, Paths: []string{"gone"}}))

	names, err := log.List(ctx)
	check(t, err, os.MkdirAll(folder, 0o755))
	for _, name := range names {
		check(t, log.Read(ctx, name, func(r io.Reader) error {
			content, err := io.ReadAll(r)
			return errors.Join(err, os.WriteFile(filepath.Join(folder, name), content, 0o644))
		}))
	}
}

func TestEachReleasesCheckpointsReplay(t *testing.T) {
	if *record != "" {
		recordCheckpoints(t, filepath.Join("testdata", *record))
	}
	releases, err := os.ReadDir("testdata")
	check(t, err)
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) {
			ctx, log, top := t.Context(), emptyLog(), t.TempDir()
			records, _ := filepath.Glob(filepath.Join("testdata", release.Name(), "*"))
			for _, path := range records {
				content, err := os.ReadFile(path)
				check(t, err, log.Add(ctx, filepath.Base(path), bytes.NewReader(content)))
			}
			head, err := log.Last(ctx)
			check(t, err)
			journal, err := log.Replay(ctx, head.GetFirst(), head.GetLastFiles(), layer.Editor{Top: top})
			check(t, err)
			if head.GetWorkspaceId() != "workspace" || len(journal) != 1 || journal[0].GetName() != "call" || !journal[0].GetEntry().GetDone() {
				t.Errorf("head %v, journal %v", head, journal)
			}

			got := map[string]string{}
			check(t, filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
				if err == nil && !info.IsDir() {
					content, _ := os.ReadFile(path)
					got[strings.TrimPrefix(path, top)] = info.Mode().String()[:4] + " " + string(content)
				}
				return err
			}))
			if want := map[string]string{"/folder/script": "-rwx true\n", "/link": "Lrwx true\n"}; !maps.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}

			store, hash := snapshot.NewStore(t.TempDir(), t.TempDir()), fileset.Hash([]byte(snapshotted))
			if err := log.Recover(ctx, head.GetNumber(), store, []string{hash}); err != nil || !store.Keep(hash) {
				t.Errorf("the snapshot did not come back: %v", err)
			}
		})
	}
}

func TestANewerCheckpointIsRefused(t *testing.T) {
	log := emptyLog()
	check(t, log.Create(t.Context(), nameOf(1), func(w io.Writer) error {
		_, err := protodelim.MarshalTo(w, &hostv1.Checkpoint{Version: Version + 1, Number: 1})
		return err
	}))
	if _, err := log.Last(t.Context()); err == nil || !strings.Contains(err.Error(), "this host reads format") {
		t.Errorf("got %v", err)
	}
}
