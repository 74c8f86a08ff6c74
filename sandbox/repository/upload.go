package repository

import (
	"context"
	"io"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/covey-dev/covey/internal/fileset"
	"github.com/covey-dev/covey/internal/piece"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/bucket"
)

// Offer says what of a workspace the bucket has and lacks.
func (r *Repository) Offer(ctx context.Context, offer *coveyv1.OfferRequest) (response *coveyv1.OfferResponse, err error) {
	w, response := offer.GetWorkspace(), &coveyv1.OfferResponse{}
	if err := r.check(ctx, w, offer.GetAncestors()...); err != nil {
		return nil, err
	}
	if err := r.sync(ctx, w); err != nil {
		return nil, err
	}
	if response.Commits, err = r.mirror().known(ctx, append(offer.Ancestors, w.Commit)); err != nil {
		return nil, err
	}
	response.Missing, err = r.missing(ctx, w.Files)
	return response, err
}

func (r *Repository) missing(ctx context.Context, files []*coveyv1.FileChange) ([]string, error) {
	hashes := piece.Hashes(files)
	var group errgroup.Group
	group.SetLimit(bucket.Parallel)
	for i, hash := range hashes {
		group.Go(func() error {
			has, err := r.folder("contents").Has(ctx, hash)
			if has {
				hashes[i] = ""
			}
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(hashes, func(hash string) bool { return hash == "" }), err
}

// Upload stores a workspace with the pieces that next gives until io.EOF, and returns its id.
func (r *Repository) Upload(ctx context.Context, w *coveyv1.Workspace, next func() (*coveyv1.Piece, error)) (string, error) {
	return r.upload(ctx, w, next, piece.MaxUploadBytes)
}

func (r *Repository) upload(ctx context.Context, w *coveyv1.Workspace, next func() (*coveyv1.Piece, error), room int64) (string, error) {
	if err := r.check(ctx, w); err != nil {
		return "", err
	}
	if err := r.sync(ctx, w); err != nil {
		return "", err
	}
	scratch, remove, err := r.scratch(w.Shallow)
	if err != nil {
		return "", err
	}
	defer remove()
	var storing errgroup.Group
	storing.SetLimit(bucket.Parallel)
	contents := len(w.Files) + 1 // and the history's pack
	err = piece.Receive(next, func(hash string, content io.Reader) error {
		if contents--; contents < 0 {
			return invalid("the upload has more contents than its workspace has files")
		}
		file, err := os.CreateTemp(scratch.dir, "content")
		if err != nil {
			return err
		}
		size, err := io.Copy(file, io.LimitReader(content, room+1))
		if room -= size; room < 0 {
			err = invalid("the upload is over the limit of %d GB", piece.MaxUploadBytes>>30)
		}
		if err != nil {
			file.Close()
			return err
		}
		storing.Go(func() error {
			defer file.Close()
			return r.take(ctx, scratch, hash, io.NewSectionReader(file, 0, size))
		})
		return nil
	})
	if storeErr := storing.Wait(); err == nil {
		err = storeErr
	}
	if err == nil && w.Commit != "" {
		err = r.publish(ctx, scratch, w.Commit)
	}
	if err != nil {
		return "", err
	}
	if missing, err := r.missing(ctx, w.Files); err != nil {
		return "", err
	} else if len(missing) > 0 {
		return "", invalid("the upload lacks the content %s", missing[0])
	}
	return r.save(ctx, w)
}

// take stores a content that matches its hash, or the pack that has none.
func (r *Repository) take(ctx context.Context, scratch git, hash string, content *io.SectionReader) error {
	if hash == "" {
		scratch.stdin = content
		return scratch.run(ctx, nil, "index-pack", "--stdin", "--fix-thin")
	}
	if got, err := fileset.HashReader(io.NewSectionReader(content, 0, content.Size()), content.Size()); err != nil {
		return err
	} else if got != hash {
		return invalid("a file changed while it was being sent; try again")
	}
	return r.folder("contents").Add(ctx, hash, content)
}
