// Package repository keeps workspaces, the files from which a cluster's jobs start, in a bucket, and
// makes layers of them on a host. A tenant's part of the bucket holds:
//
//	workspaces/ID                    a coveyv1.Workspace
//	names/NAME                       a repository's KEY, which is new each time that it has been collected
//	sweeps/NAME/ANY                  a sign that parts of a repository are being deleted
//	repositories/KEY/packs/COMMIT    the git objects that the other packs lack for a commit
//	repositories/KEY/contents/HASH   a file whose bytes differ from its commit's
//
// Git runs here only in folders that this package made, with none of the machine's settings.
package repository

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/piece"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/bucket"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/snapshot"
)

// Repository is one tenant's repository on one host. It is safe for concurrent use.
type Repository struct {
	// Tenant is the tenant's part of the bucket, and Key is the repository's.
	Tenant bucket.Folder
	Key    string
	// Dir holds the host's copy of the history, which may be deleted while nothing uses it.
	Dir  string
	Pool layer.Pool
	// Env is the host's own, for its PATH, proxy and certificates.
	Env config.Env

	history sync.Mutex // Guards Dir.
	laying  sync.Mutex
}

// plainName names a workspace's repository. A shallow clone cannot share a history with a deeper one.
func plainName(w *coveyv1.Workspace) string {
	return Digest(append([]string{w.GetRepository()}, w.GetShallow()...)...)
}

// KeyOf returns the key of a workspace's repository, and gives it one if need be. What a host has
// cached under a key is therefore never more than the bucket has.
func KeyOf(ctx context.Context, tenant bucket.Folder, w *coveyv1.Workspace) (string, error) {
	names := tenant.In("names")
	key, err := names.Bytes(ctx, plainName(w))
	if errors.Is(err, bucket.ErrNotFound) {
		if err = names.Add(ctx, plainName(w), strings.NewReader(Digest(rand.Text()))); err == nil {
			key, err = names.Bytes(ctx, plainName(w))
		}
	}
	if err == nil && !isHex(string(key), 32) {
		err = fmt.Errorf("the bucket's names/%s is damaged", plainName(w))
	}
	return string(key), err
}

// Digest returns a plain name that stands for some texts.
func Digest(texts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return hex.EncodeToString(sum[:16])
}

func (r *Repository) folder(name string) bucket.Folder {
	return r.Tenant.In("repositories", r.Key, name)
}

func isHex(text string, lengths ...int) bool {
	return slices.Contains(lengths, len(text)) && strings.Trim(text, "0123456789abcdef") == ""
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

// Load returns a tenant's workspace. No id means one with no files.
func Load(ctx context.Context, tenant bucket.Folder, id string) (*coveyv1.Workspace, error) {
	w, err := &coveyv1.Workspace{}, bucket.ErrNotFound
	if id == "" {
		return w, nil
	} else if isHex(id, 32) {
		var encoded []byte
		if encoded, err = tenant.In("workspaces").Bytes(ctx, id); err == nil {
			err = proto.Unmarshal(encoded, w)
		}
	}
	if errors.Is(err, bucket.ErrNotFound) {
		return nil, status.Errorf(codes.NotFound, "there is no workspace %q", id)
	}
	return w, err
}

func (r *Repository) save(ctx context.Context, w *coveyv1.Workspace) (id string, err error) {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(w)
	if err != nil {
		return "", err
	}
	id = Digest(string(encoded))
	return id, r.Tenant.In("workspaces").Add(ctx, id, bytes.NewReader(encoded))
}

// check refuses a workspace that no checkout could have given.
func (r *Repository) check(ctx context.Context, w *coveyv1.Workspace, commits ...string) error {
	if w == nil {
		return invalid("the request has no workspace")
	} else if w.Commit != "" {
		commits = append(commits, w.Commit)
	}
	for _, commit := range slices.Concat(commits, w.Shallow) {
		if !isHex(commit, 40) {
			return invalid("%q is not a commit's SHA-1 id", commit)
		}
	}
	if len(w.Files) > piece.MaxUploadFiles {
		return invalid("%d files differ from the commit, and at most %d can be sent", len(w.Files), piece.MaxUploadFiles)
	}
	if err := snapshot.CheckPaths(w.Files); err != nil {
		return invalid("%v", err)
	}
	for _, file := range w.Files {
		kind := file.After.GetMode() & unix.S_IFMT
		if file.Before != nil || file.After != nil && (!isHex(file.After.Hash, 40) || kind != unix.S_IFREG && kind != unix.S_IFLNK) {
			return invalid("%q is not described as a file or a link", file.Path)
		}
	}
	if !slices.Contains([]string{"", "true", "false", "input"}, w.Autocrlf) {
		return invalid("%q is not a value of core.autocrlf", w.Autocrlf)
	}
	if w.Branch == "" {
		return nil
	}
	return r.checkRef(ctx, w.Branch)
}

func (r *Repository) checkRef(ctx context.Context, name string) error {
	if _, err := (git{env: r.Env}).output(ctx, "check-ref-format", "refs/heads/"+name); err != nil {
		return cmp.Or(ctx.Err(), invalid("%q is not a name that git allows", name))
	}
	return nil
}
