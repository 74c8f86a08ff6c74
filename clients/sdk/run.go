package sdk

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Console is the part of the API that has share links and spending.
func (c *Client) Console() coveyv1.ConsoleServiceClient {
	return coveyv1.NewConsoleServiceClient(c.link)
}

// Project is a client that starts jobs in one folder of this machine.
type Project struct {
	*Client
	Caller *coveyv1.Caller
}

// OpenProject connects as `covey` would in dir: with this process's environment, and that folder's
// configuration. It needs coveyd on the PATH.
func OpenProject(ctx context.Context, dir string) (*Project, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	env := config.Env(os.Environ())
	cfg, err := config.Load(dir, env)
	if err != nil {
		return nil, err
	}
	caller, err := NewCaller(dir, env, cfg)
	if err != nil {
		return nil, err
	}
	daemon, err := exec.LookPath("coveyd")
	if err != nil {
		return nil, err
	}
	client, err := Connect(ctx, env, Options{Daemon: daemon})
	if err != nil {
		return nil, err
	}
	return &Project{client, caller}, nil
}

// Handlers are called, one at a time, while a job runs. Any may be nil.
type Handlers struct {
	// Text is given the agent's words as they come. A slow handler may miss some.
	Text func(string)
	// Event is given each event of the session's log, once.
	Event func(*coveyv1.Event)
	// Ask decides what the agent or a subagent asks. Without it, every ask is refused.
	Ask func(*coveyv1.Ask) *coveyv1.Answer
}

// Allow approves one ask.
func Allow() *coveyv1.Answer { return &coveyv1.Answer{Verdict: coveyv1.Verdict_VERDICT_ONCE} }

// Refuse turns an ask down, and tells the model why.
func Refuse(reason string) *coveyv1.Answer {
	return &coveyv1.Answer{Verdict: coveyv1.Verdict_VERDICT_REFUSE, Reason: reason}
}

// Result is a turn that has finished.
type Result struct {
	SessionID, Answer string
	// Diff is what the turn changed, as a patch that `git apply` reads.
	Diff []byte
}

// Run starts a job in a new session and follows it to its end. If ctx ends first, the job goes on.
func (p *Project) Run(ctx context.Context, prompt string, on Handlers) (*Result, error) {
	started, err := p.Prompt(ctx, &coveyv1.PromptRequest{Caller: p.Caller, Text: prompt, Policy: &coveyv1.AskPolicy{Wait: on.Ask != nil}})
	if err != nil {
		return nil, err
	}
	job, answered := NewJob(started.GetSession(), started.GetSeq(), true), map[string]bool{}
	watch := &coveyv1.WatchRequest{SessionId: job.ID, AfterSeq: started.GetSeq(), Tree: on.Ask != nil, Deltas: on.Text != nil}
	var failed error
	err = p.Follow(ctx, watch, p.Caller, func(batch *coveyv1.WatchResponse) bool {
		on.report(job.Apply(batch), batch.GetDeltas())
		for _, ask := range job.Asks() {
			if on.Ask != nil && failed == nil && !answered[ask.GetId()] {
				answered[ask.GetId()], failed = true, p.answer(ctx, ask, on.Ask(ask))
			}
		}
		return failed == nil && job.Ended() == nil
	})
	if err = cmp.Or(err, failed); err != nil {
		return nil, err
	} else if ended := job.Ended(); ended.GetOutcome() != coveyv1.Outcome_OUTCOME_FINISHED {
		return nil, errors.New(job.ID + ": " + cmp.Or(ended.GetError(), "the job was cancelled"))
	}
	result := &Result{SessionID: job.ID, Answer: job.Ended().GetAnswer()}
	pieces, err := p.Diff(ctx, &coveyv1.DiffRequest{SessionId: job.ID})
	if err == nil {
		result.Diff, err = io.ReadAll(PatchReader(pieces))
	}
	return result, err
}

func (on Handlers) report(events []*coveyv1.Event, deltas []*coveyv1.Delta) {
	for _, event := range events {
		if on.Event != nil {
			on.Event(event)
		}
	}
	for _, delta := range deltas {
		if delta.GetKind() == coveyv1.DeltaKind_DELTA_KIND_TEXT {
			on.Text(delta.GetText())
		}
	}
}

func (p *Project) answer(ctx context.Context, ask *coveyv1.Ask, answer *coveyv1.Answer) error {
	answer = proto.CloneOf(cmp.Or(answer, Refuse("")))
	answer.AskId = ask.GetId()
	_, err := p.AnswerAsk(ctx, &coveyv1.AnswerAskRequest{SessionId: ask.GetSessionId(), Answer: answer, Caller: p.Caller})
	if status.Code(err) == codes.NotFound {
		return nil // Another client, or a lasting approval, has answered it.
	}
	return err
}
