package host

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/fileset"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/repository"
)

// upload sends a folder that is no repository, with one file for each text.
func (f *fleet) upload(texts ...string) (id string) {
	f.Helper()
	w, pieces := &coveyv1.Workspace{Repository: "folder"}, []*coveyv1.Piece{}
	for _, text := range texts {
		hash, err := fileset.HashReader(strings.NewReader(text), int64(len(text)))
		f.must(err)
		w.Files = append(w.Files, &coveyv1.FileChange{Path: []byte(text), After: &coveyv1.FileVersion{Hash: hash, Mode: 0o100644}})
		pieces = append(pieces, &coveyv1.Piece{Hash: hash, Data: []byte(text)})
	}
	r, err := f.a.repoFor(f.anywhere(), w)
	f.must(err)
	id, err = r.history.Upload(f.Context(), w, func() (next *coveyv1.Piece, _ error) {
		if len(pieces) == 0 {
			return nil, io.EOF
		}
		next, pieces = pieces[0], pieces[1:]
		return next, nil
	})
	f.must(err)
	return id
}

func (f *fleet) bind(job string, request *hostv1.BindRequest) (*hostv1.Sandbox, error) {
	root := proto.CloneOf(f.root)
	root.Id, root.RootId, root.Project, root.Directory, request.JobId = job, job, "/project", "/project", job
	_, err := f.b.Bind(f.anywhere(), request)
	return root, err
}

func (f *fleet) delete(job string) {
	_, err := f.a.Discard(f.anywhere(), &hostv1.DiscardRequest{RootId: job, Ids: []string{job}})
	f.must(err)
}

func (f *fleet) collectAfter(days int) {
	f.Helper()
	f.must(f.b.collect(f.Context(), time.Now().AddDate(0, 0, days)))
}

func (f *fleet) stored(pattern string) string {
	return f.user(`cd ` + f.top + `/bucket; find tenants -type f -path '` + pattern + `' | wc -l`)
}

func TestARepositoryGoesWithItsLastJobAndCanComeBack(t *testing.T) {
	f := newFleet(newWorld(t, "overlay"))
	f.commit(`echo 1 >f; echo deps >.gitignore`)
	first := f.job(&coveyv1.FetchRequest{Setup: &coveyv1.Setup{Command: "touch deps"}})
	f.stepOn(f.a, first, "true")
	fork, err := f.bind("fork", &hostv1.BindRequest{LikeJobId: first.Id})
	f.must(err)
	f.delete(first.Id)
	f.collectAfter(2)
	f.equal(f.on(f.newHost(), fork, `cat f deps; git log --format=%s`), "1\nstart")

	f.delete(fork.Id)
	f.collectAfter(0)
	f.equal(f.stored("*/packs/*"), 1)
	f.collectAfter(3)
	f.equal(f.stored("*"), 0)

	// The host that fetches still has the old history on its disk.
	again := f.start(`echo 2 >f`)
	f.equal(f.on(f.newHost(), again, `cat f; git log --format=%s; git fsck`), "2\nstart\nstart")
	f.a.evict(time.Now().Add(retention + time.Hour))
	f.equal(f.user(`ls `+f.a.dir+`/projects`), "")
	f.equal(f.on(f.a, again, `cat f`), "2")
}

func TestADeletedJobsFilesGoThoughItsRepositoryStays(t *testing.T) {
	f := newFleet(newWorld(t, "overlay"))
	kept, err := f.bind("kept", &hostv1.BindRequest{WorkspaceId: f.upload("common", "mine")})
	f.must(err)
	unused := f.upload("common", "theirs")
	f.collectAfter(2)
	f.equal([]string{f.stored("*/contents/*"), f.stored("*/workspaces/*")}, "[2 1]")
	f.equal(f.on(f.b, kept, `cat *`), "commonmine")
	_, err = f.bind("late", &hostv1.BindRequest{WorkspaceId: unused})
	f.equal(status.Code(err), codes.NotFound)
}

func TestAJobThatBeginsDuringACollectionIsWholeOrRefused(t *testing.T) {
	f := newFleet(newWorld(t, "overlay"))
	for look, want := range map[int]codes.Code{1: codes.OK, 2: codes.NotFound} {
		id, acme, bound := f.upload("text"), tenant{Folder: f.bucket.In("tenants", f.tenant)}, make(chan error, 1)
		inUse, looks := acme.workspacesInUse(), 0
		collector := repository.Collector{Tenant: acme.Folder, Cutoff: time.Now().Add(time.Hour), Used: func(ctx context.Context) (map[string]bool, error) {
			used, err := inUse(ctx)
			if looks++; looks == look {
				go func() {
					_, err := f.bind("job", &hostv1.BindRequest{WorkspaceId: id})
					bound <- err
				}()
				for f.stored("*/jobs/*/*01") == "0" && len(bound) == 0 {
					time.Sleep(10 * time.Millisecond)
				}
			}
			return used, err
		}}
		f.must(collector.Collect(f.Context()))
		f.equal(status.Code(<-bound), want)
		f.equal(f.stored("*/contents/*"), f.stored("*/jobs/*"))
		f.delete("job")
	}
}
