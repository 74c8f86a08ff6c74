// Package checkpoint keeps a view in a bucket, as a log of numbered records. A record can be added
// only once, so a writer that has missed one is fenced.
//
// A record is a length-prefixed hostv1.Checkpoint, then perhaps a gzipped tar. That holds snapshots
// as contents/HASH, and then the files that have changed since the record before, as files/PATH.
package checkpoint

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protodelim"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	"github.com/covey-dev/covey/sandbox/bucket"
)

// Version is that of the format.
const Version = 1

// Log is the records of one view.
type Log struct{ bucket.Folder }

func nameOf(number int64) string { return fmt.Sprintf("%012d", number) }

// Last returns the head of the latest record, or nil if there is none.
func (l Log) Last(ctx context.Context) (*hostv1.Checkpoint, error) {
	names, err := l.List(ctx)
	if len(names) == 0 {
		return nil, err
	}
	number, err := strconv.ParseInt(names[len(names)-1], 10, 64)
	if err != nil {
		return nil, fmt.Errorf("a view's checkpoints include a stray object: %w", err)
	}
	return l.Head(ctx, number)
}

// Head returns the head of one record.
func (l Log) Head(ctx context.Context, number int64) (head *hostv1.Checkpoint, err error) {
	err = l.read(ctx, number, func(h *hostv1.Checkpoint, _ *bufio.Reader) error {
		head = h
		return nil
	})
	return head, err
}

// EndsAt reports whether no record follows one.
func (l Log) EndsAt(ctx context.Context, number int64) (bool, error) {
	more, err := l.Has(ctx, nameOf(number+1))
	return !more, err
}

// Append adds a record, or returns bucket.ErrExists if its number is taken. body may be nil.
func (l Log) Append(ctx context.Context, head *hostv1.Checkpoint, body *Body) error {
	head.Version = Version
	return l.Create(ctx, nameOf(head.Number), func(w io.Writer) error {
		out := bufio.NewWriterSize(w, 32<<10)
		if _, err := protodelim.MarshalTo(out, head); err != nil {
			return err
		}
		if body != nil && len(body.Contents)+len(body.Paths) > 0 {
			zipped, _ := gzip.NewWriterLevel(out, gzip.BestSpeed)
			archive := tar.NewWriter(zipped)
			if err := body.write(archive); err != nil {
				return err
			}
			if err := errors.Join(archive.Close(), zipped.Close()); err != nil {
				return err
			}
		}
		return out.Flush()
	})
}

// CopyTo gives another log the records up to a number.
func (l Log) CopyTo(ctx context.Context, other Log, last int64) (err error) {
	for number := int64(1); number <= last && err == nil; number++ {
		err = l.Read(ctx, nameOf(number), func(r io.Reader) error { return other.Add(ctx, nameOf(number), r) })
	}
	return err
}

func (l Log) read(ctx context.Context, number int64, use func(*hostv1.Checkpoint, *bufio.Reader) error) error {
	return l.Read(ctx, nameOf(number), func(r io.Reader) error {
		in, head := bufio.NewReader(r), &hostv1.Checkpoint{}
		if err := (protodelim.UnmarshalOptions{MaxSize: 1 << 30}).UnmarshalFrom(in, head); err != nil {
			return fmt.Errorf("checkpoint %d is damaged: %w", number, err)
		}
		if head.Version != Version {
			// During an upgrade, asking again will find a newer host.
			return status.Errorf(codes.Unavailable, "a checkpoint has format %d, and this host reads format %d", head.Version, Version)
		}
		return use(head, in)
	})
}

// entries visits what a record's body holds, until visit returns io.EOF.
func entries(body *bufio.Reader, visit func(*tar.Header, io.Reader) error) error {
	zipped, err := gzip.NewReader(body)
	if err == io.EOF { //nolint:errorlint // There is no body.
		return nil
	} else if err != nil {
		return err
	}
	archive := tar.NewReader(zipped)
	for {
		header, err := archive.Next()
		if err == io.EOF { //nolint:errorlint // The archive's end.
			_, err = io.Copy(io.Discard, zipped) // This checks the checksum.
			return err
		}
		if err == nil {
			err = visit(header, archive)
		}
		if err == io.EOF { //nolint:errorlint // The visitor's.
			return nil
		} else if err != nil {
			return err
		}
	}
}
