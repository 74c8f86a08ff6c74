package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"path/filepath"

	"google.golang.org/grpc"

	"github.com/covey-dev/covey/internal/sessionid"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// ForkSession implements the API.
func (g *Gateway) ForkSession(ctx context.Context, req *coveyv1.ForkSessionRequest) (*coveyv1.ForkSessionResponse, error) {
	source, err := g.Log.Session(ctx, req.GetSessionId())
	if err != nil {
		return nil, err
	} else if source.GetParentId() != "" {
		return nil, notNow("cannot fork a subagent's session; its root is %s", source.GetRootId())
	}
	last := source.GetLastSeq()
	if req.GetBeforeSeq() != 0 {
		from, _, err := g.findPrompt(ctx, source, req.GetBeforeSeq())
		if err != nil {
			return nil, err
		}
		last = from - 1
	}
	c := g.newCopier(source.GetProject(), source.GetDirectory())
	err = g.Log.Scan(ctx, source.GetId(), 0, last, func(events []*coveyv1.Event) error {
		for _, e := range events {
			forgetCost(e)
		}
		return c.add(ctx, events)
	})
	if err == nil {
		err = g.bindLike(ctx, c.root, source.GetId())
	}
	if err == nil {
		_, err = g.RenameSession(ctx, &coveyv1.RenameSessionRequest{SessionId: c.root, Title: source.GetTitle() + " (fork)"})
	}
	session, err := c.close(ctx, err)
	return &coveyv1.ForkSessionResponse{Session: session}, err
}

// forgetCost keeps a fork from counting again what its source has paid.
func forgetCost(e *coveyv1.Event) {
	switch kind := e.GetKind().(type) {
	case *coveyv1.Event_Replied:
		kind.Replied.Usage = nil
	case *coveyv1.Event_Spent:
		kind.Spent.Usage = nil
	}
}

// ImportSession implements the API.
func (g *Gateway) ImportSession(stream grpc.ClientStreamingServer[coveyv1.ImportSessionRequest, coveyv1.ImportSessionResponse]) error {
	ctx := stream.Context()
	req, err := stream.Recv()
	if !filepath.IsAbs(req.GetProject()) || !filepath.IsAbs(req.GetDirectory()) {
		return invalid("an import needs the absolute paths of a project and a directory")
	}
	c := g.newCopier(req.GetProject(), req.GetDirectory())
	for err == nil {
		for _, e := range req.GetEvents() {
			distrust(e)
		}
		if err = c.add(ctx, req.GetEvents()); err == nil {
			req, err = stream.Recv()
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	session, err := c.close(ctx, err)
	if err != nil {
		return err
	}
	return stream.SendAndClose(&coveyv1.ImportSessionResponse{Session: session})
}

// distrust keeps an imported log from naming snapshots, views and checks, or approving asks.
func distrust(e *coveyv1.Event) {
	if result := transcript.ResultOf(e); result != nil {
		for _, change := range result.GetChanges() {
			result.UnsavedPaths = append(result.UnsavedPaths, transcript.Line(string(change.GetPath()), 4096))
		}
		result.Changes, result.Seen = nil, nil
	}
	if undone := e.GetUndone(); undone != nil {
		undone.Changes = nil
	}
	if changed := e.GetPolicyChanged(); changed != nil {
		changed.Policy = &coveyv1.AskPolicy{}
	}
	if prompt := e.GetPrompted(); prompt != nil {
		prompt.ViewId, prompt.Check = "", ""
	}
}

// copier stores logs under new ids. Events keep their numbers, since others refer to those.
type copier struct {
	*Gateway
	salt, project, directory string
	root                     string
	ids                      []string
}

func (g *Gateway) newCopier(project, directory string) *copier {
	return &copier{Gateway: g, salt: rand.Text(), project: project, directory: directory}
}

func (c *copier) rename(id string) string { return sessionid.Of(c.salt + id) }

func (c *copier) add(ctx context.Context, events []*coveyv1.Event) error {
	for len(events) > 0 {
		n := 1
		for n < len(events) && events[n].GetCreated() == nil {
			n++
		}
		if err := c.addToOneLog(ctx, events[:n]); err != nil {
			return err
		}
		events = events[n:]
	}
	return nil
}

func (c *copier) addToOneLog(ctx context.Context, events []*coveyv1.Event) error {
	if created := events[0].GetCreated(); created != nil {
		id := c.rename(events[0].GetSessionId())
		created.Project, created.Directory, created.Tenant = c.project, c.directory, tenant(ctx)
		if c.root == "" {
			c.root, created.ParentId, created.Depth = id, "", 0
		} else {
			created.ParentId = c.rename(created.GetParentId())
		}
		created.RootId, c.ids = c.root, append(c.ids, id)
	} else if c.root == "" {
		return invalid("the log does not begin with a Created event")
	}
	for _, e := range events {
		if started := e.GetCallStarted(); started.GetChildId() != "" {
			started.ChildId = c.rename(started.GetChildId())
		} else if report := e.GetTaskReported(); report != nil {
			report.ChildId = c.rename(report.GetChildId())
		} else if target := e.GetTargetStarted(); target != nil {
			target.ChildId = c.rename(target.GetChildId())
		}
	}
	return c.Log.Copy(ctx, c.ids[len(c.ids)-1], events)
}

// close ends any turn that was open in the copied logs. After an error it leaves nothing behind.
func (c *copier) close(ctx context.Context, err error) (*coveyv1.Session, error) {
	if err == nil && c.root == "" {
		err = invalid("there is no session to import")
	}
	for _, id := range c.ids {
		if err != nil {
			break
		}
		_, err = c.Log.Update(ctx, id, 0, func(state *transcript.State) ([]*coveyv1.Event, error) {
			if !state.Turn.Open { // this makes the copy the latest session
				return transcript.Events(&coveyv1.Titled{}), nil
			}
			return transcript.Events(&coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_CANCELLED}), nil
		})
	}
	if err != nil {
		if c.root != "" {
			_ = c.Log.Delete(context.WithoutCancel(ctx), c.root, c.ids) // the first error is the one to report
		}
		return nil, err
	}
	return c.Log.Session(ctx, c.root)
}
