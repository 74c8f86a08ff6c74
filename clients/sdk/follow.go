package sdk

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// ErrStopped means that the user stopped the daemon. Its open jobs wait to be resumed.
var ErrStopped = errors.New("coveyd was stopped")

// Follow hands each batch of a watch to handle, until handle returns false or ctx ends. No event is
// missed or repeated: after a broken connection it reconnects, starting a daemon if need be, gives
// the job its caller again unless that is nil, and goes on from the last event.
func (c *Client) Follow(ctx context.Context, watch *coveyv1.WatchRequest, caller *coveyv1.Caller, handle func(*coveyv1.WatchResponse) bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watch = proto.CloneOf(watch)
	reconnected := false
	err := c.link.persist(ctx, func(conn *connection, progressed func()) error {
		api := coveyv1.NewCoveyServiceClient(conn)
		if reconnected && caller != nil {
			if _, err := api.Resume(ctx, &coveyv1.ResumeRequest{SessionId: watch.SessionId, Caller: caller}); err != nil {
				return err
			}
		}
		reconnected = true
		stream, err := api.Watch(ctx, watch)
		for batches := 0; err == nil; batches++ {
			var batch *coveyv1.WatchResponse
			if batch, err = stream.Recv(); err != nil {
				break
			}
			if n := len(batch.Events); n > 0 {
				watch.AfterSeq = batch.Events[n-1].GetSeq()
			}
			// The first batch comes even from a daemon that is about to crash again.
			if batches > 0 {
				progressed()
			}
			if !handle(batch) {
				return nil
			}
		}
		if errors.Is(err, io.EOF) {
			return status.Error(codes.Unavailable, "coveyd closed the event stream")
		}
		return err
	})
	if status.Code(err) == codes.Aborted {
		return ErrStopped
	}
	return err
}

// Open reports whether a session is in the middle of a turn.
func Open(session *coveyv1.Session) bool {
	switch session.GetStatus() {
	case coveyv1.Status_STATUS_UNSPECIFIED, coveyv1.Status_STATUS_IDLE, coveyv1.Status_STATUS_FAILED:
		return false
	}
	return true
}
