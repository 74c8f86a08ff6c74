// Package bucket keeps objects that never change in a store that every host of a cluster shares.
package bucket

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"path"
	"strings"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Parallel is how many requests one piece of work should have under way.
const Parallel = 16

// The store's own answers. Any other failure of it has the code Unavailable.
var (
	ErrExists   = errors.New("the bucket has that object already")
	ErrNotFound = errors.New("the bucket lacks an object")
)

// Folder is the objects whose keys begin with one path.
type Folder struct {
	store *blob.Bucket
	path  string
}

// Top returns a whole bucket.
func Top(store *blob.Bucket) Folder { return Folder{store: store} }

// In returns a folder within this one. The caller vouches for the names.
func (f Folder) In(names ...string) Folder { return Folder{f.store, f.key(path.Join(names...))} }

func (f Folder) key(name string) string { return path.Join(f.path, name) }

func failure(err error) error {
	switch gcerrors.Code(err) {
	case gcerrors.OK:
		return nil
	case gcerrors.NotFound:
		return ErrNotFound
	case gcerrors.FailedPrecondition:
		return ErrExists
	}
	return status.Errorf(codes.Unavailable, "the bucket: %s", strings.ToValidUTF8(err.Error(), "?"))
}

// Create stores what fill writes, whole or not at all, unless the name is taken.
func (f Folder) Create(ctx context.Context, name string, fill func(io.Writer) error) error {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	w, err := f.store.NewWriter(ctx, f.key(name), &blob.WriterOptions{IfNotExist: true, ContentType: "application/octet-stream"})
	if err != nil {
		return failure(err)
	}
	if err := fill(writer{w}); err != nil {
		abandon()
		w.Close()
		return err
	}
	return failure(w.Close())
}

// Add stores a content whose name stands for it, so that it does no harm if it is there already.
func (f Folder) Add(ctx context.Context, name string, content io.Reader) error {
	err := f.Create(ctx, name, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
	if errors.Is(err, ErrExists) {
		return nil
	}
	return err
}

type writer struct{ to io.Writer }

func (w writer) Write(p []byte) (int, error) {
	n, err := w.to.Write(p)
	return n, failure(err)
}

// Read has use consume as much of an object as it needs.
func (f Folder) Read(ctx context.Context, name string, use func(io.Reader) error) error {
	object, err := f.store.NewReader(ctx, f.key(name), nil)
	if err != nil {
		return failure(err)
	}
	defer object.Close()
	r := &reader{from: object}
	if err = use(r); err != nil && r.broken != nil {
		return failure(r.broken)
	}
	return err
}

// A reader remembers a broken connection, which its user may take for a damaged object.
type reader struct {
	from   io.Reader
	broken error
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	if err != nil && err != io.EOF {
		r.broken = err
	}
	return n, err
}

// Bytes returns all of a small object.
func (f Folder) Bytes(ctx context.Context, name string) (content []byte, err error) {
	err = f.Read(ctx, name, func(r io.Reader) error {
		content, err = io.ReadAll(r)
		return err
	})
	return content, err
}

// Has reports whether an object exists.
func (f Folder) Has(ctx context.Context, name string) (bool, error) {
	has, err := f.store.Exists(ctx, f.key(name))
	return has, failure(err)
}

// List returns, sorted, the names of all objects at any depth.
func (f Folder) List(ctx context.Context) (names []string, err error) {
	if err := f.each(ctx, "", func(name string, _ time.Time) { names = append(names, name) }); err != nil {
		return nil, err
	}
	return names, nil
}

// Folders returns the names of what lies directly in the folder.
func (f Folder) Folders(ctx context.Context) (names []string, err error) {
	err = f.each(ctx, "/", func(name string, _ time.Time) { names = append(names, strings.TrimSuffix(name, "/")) })
	return names, err
}

// Times returns when each object, at any depth, was made.
func (f Folder) Times(ctx context.Context) (map[string]time.Time, error) {
	times := map[string]time.Time{}
	return times, f.each(ctx, "", func(name string, made time.Time) { times[name] = made })
}

func (f Folder) each(ctx context.Context, delimiter string, visit func(name string, made time.Time)) error {
	for objects := f.store.List(&blob.ListOptions{Prefix: f.path + "/", Delimiter: delimiter}); ; {
		object, err := objects.Next(ctx)
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a broken connection.
			return nil
		} else if err != nil {
			return failure(err)
		}
		visit(object.Key[len(f.path)+1:], object.ModTime)
	}
}

// Clear deletes all objects.
func (f Folder) Clear(ctx context.Context) error {
	names, err := f.List(ctx)
	return errors.Join(err, f.Delete(ctx, names...))
}

// Delete deletes those of some objects that exist.
func (f Folder) Delete(ctx context.Context, names ...string) error {
	var group errgroup.Group
	group.SetLimit(Parallel)
	for _, name := range names {
		group.Go(func() error {
			if err := failure(f.store.Delete(ctx, f.key(name))); !errors.Is(err, ErrNotFound) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}

// Check makes sure that the store refuses to replace an object. Fencing rests on that.
func (f Folder) Check(ctx context.Context) error {
	trial := f.In("checks", rand.Text())
	if err := trial.Add(ctx, "object", bytes.NewReader([]byte{1})); err != nil {
		return err
	}
	err := trial.Create(ctx, "object", func(w io.Writer) error {
		_, err := w.Write([]byte{2})
		return err
	})
	if errors.Is(err, ErrExists) {
		err = nil
	} else if err == nil {
		err = errors.New("the bucket ignores conditional writes (If-None-Match), without which a lost host could overwrite its successor's work")
	}
	return errors.Join(err, trial.Clear(ctx))
}
