package tui

import (
	"context"
	"errors"
	"maps"
	"time"

	tea "charm.land/bubbletea/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/tui/chat"
	"github.com/covey-dev/covey/internal/tally"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	pageEvents = 400
	// Batches that come faster than frames are drawn share one.
	batchPause  = 16 * time.Millisecond
	batchBuffer = 256
	retryPause  = time.Second
)

// job is the open root session with its subagents, and the conversation of the one that is in view.
type job struct {
	rootID, viewedID string
	sessions         map[string]*coveyv1.Session
	asks             []*coveyv1.Ask
	// merges holds the chat.Log.Merges of each parent that has been in view.
	merges map[string]map[string]string

	// started gathers their chat.Log.Started.
	started map[string]int64

	log    *chat.Log
	paging bool
	// watch is the current one; lost is why there is none.
	watch *watch
	lost  error
}

type watch struct {
	batches chan *coveyv1.WatchResponse
	stop    func()
	// err is set before batches is closed.
	err error
}

func (m *model) root() *coveyv1.Session   { return m.job.sessions[m.job.rootID] }
func (m *model) viewed() *coveyv1.Session { return m.job.sessions[m.job.viewedID] }
func (m *model) inChild() bool            { return m.job.viewedID != m.job.rootID }

func (m *model) mergeOf(child *coveyv1.Session) string {
	return m.job.merges[child.GetParentId()][child.GetId()]
}

// leave goes back to the first screen. The job goes on.
func (m *model) leave() {
	if m.job.watch != nil {
		m.job.watch.stop()
	}
	m.job, m.fleet, m.asking = job{}, fleet{}, asking{}
}

// moveTo makes a folder the one that prompts run in.
func (m *model) moveTo(dir string) {
	if dir != m.project.dir {
		m.project, m.popup = project{dir: dir}, popup{}
	}
	if m.project.config == nil {
		m.loadProject()
	}
}

// open shows a session's conversation, from near its end.
func (m *model) open(session *coveyv1.Session) {
	if session == nil {
		return
	}
	if session.GetRootId() != m.job.rootID {
		m.leave()
		m.job = job{rootID: session.GetRootId(), sessions: map[string]*coveyv1.Session{}, merges: map[string]map[string]string{}, started: map[string]int64{}}
		m.moveTo(session.GetDirectory())
		m.variant = session.GetVariant()
	}
	m.job.sessions[session.GetId()], m.job.viewedID, m.fleet.shown = session, session.GetId(), false
	m.job.log, m.job.paging = chat.New(session, max(0, session.GetLastSeq()-pageEvents)), false
	m.follow()
}

// attach opens a root session that another client may have begun, and gives its job a caller if it has lost its own.
func (m *model) attach(session *coveyv1.Session) {
	if m.open(session); !sdk.Open(session) {
		return
	}
	resume := &coveyv1.ResumeRequest{SessionId: session.GetId()}
	if m.Auto {
		resume.Policy = &coveyv1.AskPolicy{Wait: true, Auto: true}
	}
	request(m, withCaller(m, func(ctx context.Context, api API, caller *coveyv1.Caller) (*coveyv1.ResumeResponse, error) {
		resume.Caller = caller
		return api.Resume(ctx, resume)
	}), nil)
}

// follow watches the job from where the log stands. The SDK carries a watch over the daemon's restarts.
func (m *model) follow() {
	if m.job.watch != nil {
		m.job.watch.stop()
	}
	ctx, stop := context.WithCancel(m.ctx)
	w := &watch{batches: make(chan *coveyv1.WatchResponse, batchBuffer), stop: stop}
	m.job.watch, m.job.lost = w, nil
	wanted := &coveyv1.WatchRequest{SessionId: m.job.viewedID, AfterSeq: m.job.log.Newest(), Tree: true, Deltas: true}
	load := m.caller()
	m.do(func() tea.Msg {
		defer close(w.batches)
		caller, _ := load() // With a broken configuration, which has been reported, the job can still be watched.
		api, err := m.link.get(ctx)
		if w.err = err; err == nil {
			w.err = api.Follow(ctx, wanted, caller, func(batch *coveyv1.WatchResponse) bool {
				select {
				case w.batches <- batch:
					return true
				case <-ctx.Done():
					return false
				}
			})
		}
		return nil
	})
	m.receive(w, 0)
}

func (m *model) receive(w *watch, pause time.Duration) {
	m.do(func() tea.Msg {
		time.Sleep(pause)
		first, open := <-w.batches
		batches := []*coveyv1.WatchResponse{first}
		for range len(w.batches) {
			batches = append(batches, <-w.batches)
		}
		return outcome(func() {
			switch {
			case m.job.watch != w:
			case open:
				m.apply(batches...)
				m.receive(w, batchPause)
			default:
				m.job.lost = w.err
				m.awaitServer(w)
			}
		})
	})
}

// awaitServer follows the job again once there is a server. It starts none, since the user may have stopped it.
func (m *model) awaitServer(w *watch) {
	m.do(tea.Tick(retryPause, func(time.Time) tea.Msg {
		serving := m.Serving(m.ctx)
		return outcome(func() {
			switch {
			case m.job.watch != w:
			case serving && status.Code(w.err) != codes.NotFound:
				m.follow()
			default:
				m.awaitServer(w)
			}
		})
	}))
}

func (m *model) apply(batches ...*coveyv1.WatchResponse) {
	before, known := m.root(), len(m.job.sessions)+len(m.job.started)
	for _, batch := range batches {
		for _, session := range batch.GetSessions() {
			m.job.sessions[session.GetId()] = session
		}
		m.job.log.Apply(batch)
	}
	m.job.merges[m.job.viewedID] = m.job.log.Merges()
	if maps.Copy(m.job.started, m.job.log.Started()); len(m.job.sessions)+len(m.job.started) != known {
		m.fleet.tree = nil
	}
	asks := (&sdk.Job{Sessions: m.job.sessions}).Asks()
	if len(asks) > 0 && len(m.job.asks) == 0 {
		m.notify(asks[0].GetTitle())
	}
	m.job.asks = asks
	root := m.root()
	if before != nil && root.GetAgent() != before.GetAgent() {
		m.Agent = "" // An approved plan, or another client, has changed it.
	}
	if sdk.Open(before) && !sdk.Open(root) {
		m.notify(display.State(root) + ": " + root.GetTitle())
	}
}

// fetchOlder loads the page before the log's window when the reader gets near it.
func (m *model) fetchOlder() {
	log, id := m.job.log, m.job.viewedID
	if log == nil || m.job.paging || !log.WantsOlder() {
		return
	}
	m.job.paging = true
	last := log.Oldest() - 1
	try(m, func(ctx context.Context, api API) ([]*coveyv1.Event, error) {
		return eventsBetween(ctx, api, id, max(0, last-pageEvents), last, nil)
	}, func(events []*coveyv1.Event, err error) {
		if err != nil {
			m.fail(err)
			m.do(tea.Tick(retryPause, func(time.Time) tea.Msg {
				return outcome(func() { m.job.paging = m.job.paging && log != m.job.log })
			}))
		} else if log.Prepend(events); log == m.job.log {
			m.job.paging, m.job.merges[id] = false, log.Merges()
		}
	})
}

// eventsBetween returns the events after one and up to another, or those of them that keep accepts.
func eventsBetween(ctx context.Context, api API, id string, after, last int64, keep func(*coveyv1.Event) bool) (events []*coveyv1.Event, _ error) {
	for after < last {
		page, err := api.ListEvents(ctx, &coveyv1.ListEventsRequest{SessionId: id, AfterSeq: after, Limit: int32(min(1000, last-after))})
		if err != nil {
			return nil, err
		} else if len(page.GetEvents()) == 0 {
			return nil, errors.New("the session's log ends too soon")
		}
		for _, event := range page.GetEvents() {
			if after = event.GetSeq(); keep == nil || keep(event) {
				events = append(events, event)
			}
		}
	}
	return events, nil
}

// usage is what the whole job has spent.
func (m *model) usage() *coveyv1.Usage {
	total := &coveyv1.Usage{}
	for _, session := range m.job.sessions {
		tally.Add(total, session.GetUsage())
	}
	return total
}
