package sdk

import (
	"errors"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

var errGoingAway = status.Error(codes.Unavailable, "going away")

func TestFollowResumesAndMissesNoEventAfterABreak(t *testing.T) {
	resumed := make(chan string, 10)
	client := serve(t, newEnv(t), &fakeDaemon{
		resume: func(request *coveyv1.ResumeRequest) { resumed <- request.GetCaller().GetDirectory() },
		watch: func(request *coveyv1.WatchRequest, stream coveyv1.CoveyService_WatchServer) error {
			events := []*coveyv1.Event{{Seq: request.GetAfterSeq() + 1}, {Seq: request.GetAfterSeq() + 2}}
			if err := stream.Send(&coveyv1.WatchResponse{Events: events}); err != nil || request.GetAfterSeq() > 3 {
				return err // A stream that just ends is a break too.
			}
			return errGoingAway
		},
	})
	var seqs []int64
	err := client.Follow(t.Context(), &coveyv1.WatchRequest{AfterSeq: 3}, &coveyv1.Caller{Directory: "/here"}, func(batch *coveyv1.WatchResponse) bool {
		for _, event := range batch.GetEvents() {
			seqs = append(seqs, event.GetSeq())
		}
		return len(seqs) < 6
	})
	if err != nil || !slices.Equal(seqs, []int64{4, 5, 6, 7, 8, 9}) {
		t.Fatal(seqs, err)
	}
	if len(resumed) != 2 || <-resumed != "/here" {
		t.Error("each of the two reconnections must give the job its caller")
	}
}

func TestFollowEndsWhenTheUserStopsTheDaemon(t *testing.T) {
	client := serve(t, newEnv(t), &fakeDaemon{watch: func(*coveyv1.WatchRequest, coveyv1.CoveyService_WatchServer) error {
		return status.Error(codes.Aborted, "stopped")
	}})
	if err := client.Follow(t.Context(), &coveyv1.WatchRequest{}, nil, nil); !errors.Is(err, ErrStopped) {
		t.Fatal(err)
	}
}

func TestPromptIsRepeatedUnderOneID(t *testing.T) {
	ids := make(chan string, 10)
	client := serve(t, newEnv(t), &fakeDaemon{prompt: func(request *coveyv1.PromptRequest) error {
		if ids <- request.GetRequestId(); len(ids) == 1 {
			return errGoingAway
		}
		return nil
	}})
	if _, err := client.Prompt(t.Context(), &coveyv1.PromptRequest{}); err != nil || len(ids) != 2 {
		t.Fatal(len(ids), err)
	}
	if first, second := <-ids, <-ids; first == "" || first != second {
		t.Errorf("ids %q and %q", first, second)
	}
}

func TestRequestsWithEffectsAreNeverRepeated(t *testing.T) {
	for _, request := range []any{&coveyv1.UndoRequest{}, &coveyv1.RedoRequest{}, &coveyv1.ForkSessionRequest{}, &coveyv1.CompactRequest{}, &coveyv1.PromptRequest{}} {
		if repeatable(request) {
			t.Errorf("%T would be repeated", request)
		}
	}
}

func TestAJobEndsWithTheTurnThatTookItsPrompt(t *testing.T) {
	ended := func(seq int64, answer string) *coveyv1.Event {
		return &coveyv1.Event{Seq: seq, Kind: &coveyv1.Event_Ended{Ended: &coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_FINISHED, Answer: answer}}}
	}
	job := NewJob(&coveyv1.Session{Id: "s", Status: coveyv1.Status_STATUS_THINKING, LastSeq: 5}, 5, true)
	if job.Apply(&coveyv1.WatchResponse{Events: []*coveyv1.Event{ended(6, "an earlier prompt's")}}); job.Ended() != nil {
		t.Fatal("the job ended before its prompt was delivered")
	}
	delivered := &coveyv1.Event{Seq: 7, Kind: &coveyv1.Event_Delivered{Delivered: &coveyv1.Delivered{Seqs: []int64{5}}}}
	ours := job.Apply(&coveyv1.WatchResponse{Events: []*coveyv1.Event{delivered, ended(8, "ours"), ended(9, "a later prompt's")}})
	if len(ours) != 2 || job.Ended().GetAnswer() != "ours" {
		t.Errorf("%d events, ended with %v", len(ours), job.Ended())
	}
}
