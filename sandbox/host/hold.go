package host

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/permission"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	"github.com/covey-dev/covey/sandbox/bucket"
	"github.com/covey-dev/covey/sandbox/checkpoint"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/policy"
	"github.com/covey-dev/covey/sandbox/view"
)

// A hold is this host's copy of a view, which counts for as long as nobody else adds to its log.
type hold struct {
	host       *Shared
	from       source
	name, path string
	log        checkpoint.Log
	view       *view.View
	writer     string
	// provisional says that the view was restored with no sandbox in mind, and may be of the wrong kind.
	provisional bool

	using    sync.Mutex
	lost     bool
	used     time.Time
	visitors map[string]string // The ids of the agents that have worked in the view, by name.
	users    sync.WaitGroup

	mu     sync.Mutex // Held while a record is written.
	head   *hostv1.Checkpoint
	saved  view.Survey // What the log shows; nil if that is not known.
	recent []*hostv1.Journalled
}

// use reports whether the hold still counts. If so, the view stays until users.Done.
func (h *hold) use(agent string) bool {
	h.using.Lock()
	defer h.using.Unlock()
	if h.lost {
		return false
	}
	if agent != "" {
		h.visitors[fileName(agent)], h.used = agent, time.Now()
	}
	h.users.Add(1)
	return true
}

func using[T any](h *hold, agent string, work func() (T, error)) (none T, _ error) {
	if !h.use(agent) {
		return none, errMoved
	}
	defer h.users.Done()
	outcome, err := work()
	if h.isLost() { // The work may have been cut off by that.
		return none, errMoved
	}
	return outcome, err
}

func (h *hold) isLost() bool {
	h.using.Lock()
	defer h.using.Unlock()
	return h.lost
}

func (h *hold) lose() {
	h.using.Lock()
	defer h.using.Unlock()
	h.lost = true
}

func (h *hold) latest() *hostv1.Checkpoint {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.head
}

func (h *hold) isAt(head *hostv1.Checkpoint) bool {
	own := h.latest()
	return own.Number == head.GetNumber() && own.Writer == head.GetWriter()
}

func (h *hold) place(agent *hostv1.Sandbox) (at *place, err error) {
	if h == nil {
		return nil, errMoved
	}
	at = &place{project: h.from.project, sandbox: agent, root: policy.Real(agent.GetProject()), view: h.view, held: h}
	at.settings, err = settingsOf(agent)
	return at, err
}

// renew reports whether the hold still counts, and takes it into a later lease.
func (h *hold) renew(ctx context.Context, generation int64) (bool, error) {
	if held := h.latest().Generation; generation < held {
		return false, errMoved
	} else if generation == held {
		return h.current(ctx)
	}
	// The log may have been discarded, and even begun again, while this host was cut off.
	if last, err := h.log.Last(ctx); err != nil || last.GetWriter() != h.writer {
		return false, err
	}
	err := h.claim(ctx, generation)
	if errors.Is(err, errMoved) {
		return false, nil
	}
	return err == nil, err
}

// claim adds a record, after which no earlier holder can.
func (h *hold) claim(ctx context.Context, generation int64) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.append(ctx, func(next *hostv1.Checkpoint) (*checkpoint.Body, error) {
		next.Generation = max(next.Generation, generation)
		return nil, nil
	})
}

func (h *hold) current(ctx context.Context) (bool, error) {
	number := h.latest().Number
	if ends, err := h.log.EndsAt(ctx, number); ends || err != nil {
		return err == nil && !h.isLost(), err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.head.Number != number {
		return !h.isLost(), nil
	}
	err := h.catchUp(ctx)
	if errors.Is(err, errMoved) {
		return false, nil
	}
	return err == nil && !h.isLost(), err
}

// catchUp looks at a record that follows the head. It is this hold's own, whose answer was lost, or
// the end of the hold. It needs mu.
func (h *hold) catchUp(ctx context.Context) error {
	next, err := h.log.Head(ctx, h.head.Number+1)
	if err != nil {
		return err
	} else if next.Writer != h.writer {
		h.lose()
		return errMoved
	}
	h.head, h.saved = next, nil
	return nil
}

// append adds the record that fill completes. It needs mu.
func (h *hold) append(ctx context.Context, fill func(next *hostv1.Checkpoint) (*checkpoint.Body, error)) error {
	for !h.isLost() {
		next := following(h.head)
		next.Writer = h.writer
		body, err := fill(next)
		if err == nil {
			err = h.log.Append(ctx, next, body)
		}
		if errors.Is(err, bucket.ErrExists) {
			if err = h.catchUp(ctx); err == nil {
				continue
			}
		} else if err == nil {
			next.Journal, h.head = nil, next
		}
		return err
	}
	return errMoved
}

// following begins the record after another, with nobody as its writer.
func following(head *hostv1.Checkpoint) *hostv1.Checkpoint {
	next := proto.CloneOf(head)
	next.Number, next.Writer, next.Journal = head.Number+1, "", nil
	return next
}

// denied lists the paths that an agent's rules deny, in any of the view's layers.
func (h *hold) denied(agent *hostv1.Sandbox) (denied []string, err error) {
	denies := func(name string) bool {
		return permission.ReadActionIn(agent.ReadRules, agent.Project, name) == config.Deny
	}
	key := agent.Project
	for _, rule := range agent.ReadRules {
		key += fmt.Sprintf(" %q %q", rule.Pattern, rule.Action)
	}
	for _, folder := range h.view.Below() {
		known, ok := h.from.denials.Load(folder + key)
		if !ok {
			var found []string
			err := layer.Stack{folder}.Walk(func(name string, node layer.Node) bool {
				if node.IsFile() && denies(name) {
					found = append(found, name)
				}
				return name != ".git"
			})
			if err != nil {
				return nil, err
			}
			known, _ = h.from.denials.LoadOrStore(folder+key, found)
		}
		denied = append(denied, known.([]string)...)
	}
	own, err := h.view.Survey()
	denied = append(denied, slices.DeleteFunc(slices.Collect(maps.Keys(own)), func(name string) bool { return !denies(name) })...)
	slices.Sort(denied)
	return slices.Compact(denied), err
}
