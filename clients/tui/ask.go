package tui

import (
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/tui/paint"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// A key that was meant for something else must not answer an ask: none appears until the keyboard
// has been quiet, and a new one takes no key until it could have been seen.
const (
	quietTime = 700 * time.Millisecond
	seenTime  = 300 * time.Millisecond
)

// asking is the queue of the job's asks, with the one that stands in place of the input.
type asking struct {
	ask    *coveyv1.Ask
	shown  time.Time
	detail scroller
	cursor int
	// alone keeps the answer from the same ask of other agents.
	alone bool
	// selections answer the questions so far, and ticked is for the current one.
	selections []*coveyv1.Selection
	ticked     []string

	// answered holds the asks whose answers are on their way, and later those that the user put off.
	answered, later map[string]bool
}

// waiting lists the asks that have no answer yet, the oldest first.
func (m *model) waiting() []*coveyv1.Ask {
	return slices.DeleteFunc(slices.Clone(m.job.asks), func(ask *coveyv1.Ask) bool { return m.asking.answered[ask.GetId()] })
}

// offerAsk shows the next ask when that disturbs nothing, and drops one that is no longer waiting.
func (m *model) offerAsk() {
	a, waiting := &m.asking, m.waiting()
	if len(m.job.asks) == 0 {
		a.answered, a.later = nil, nil
	}
	if slices.ContainsFunc(waiting, func(ask *coveyv1.Ask) bool { return ask.GetId() == a.ask.GetId() }) {
		return
	}
	undisturbed := a.ask != nil || m.dialog == nil && m.composer.area.Value() == "" && m.now().Sub(m.lastKey) >= quietTime
	a.ask = nil
	if i := slices.IndexFunc(waiting, func(ask *coveyv1.Ask) bool { return !a.later[ask.GetId()] }); i >= 0 && undisturbed {
		m.showAsk(waiting[i])
	}
}

func (m *model) showAsk(ask *coveyv1.Ask) {
	m.asking = asking{ask: ask, shown: m.now(), answered: m.asking.answered, later: m.asking.later}
	m.asking.detail.render = func(t *paint.Theme, width int) []string { return askDetail(ask, t, width) }
}

func (m *model) resumeAsks() {
	if waiting := m.waiting(); len(waiting) > 0 {
		m.asking.later = nil
		m.showAsk(waiting[0])
	} else {
		m.say("Nothing is waiting for you.")
	}
}

// alike lists the waiting asks that want exactly what the shown one does, itself included.
func (m *model) alike() []*coveyv1.Ask {
	shown := m.asking.ask
	return slices.DeleteFunc(m.waiting(), func(ask *coveyv1.Ask) bool {
		return ask.GetKind() != shown.GetKind() || ask.GetTitle() != shown.GetTitle() || ask.GetDetail() != shown.GetDetail() ||
			!sameMessages(ask.GetNeeds(), shown.GetNeeds()) || !sameMessages(ask.GetQuestions(), shown.GetQuestions())
	})
}

func sameMessages[M proto.Message](a, b []M) bool {
	return slices.EqualFunc(a, b, func(x, y M) bool { return proto.Equal(x, y) })
}

// answerer fixes which asks the next answer covers, so that one given in a dialog reaches no others.
func (m *model) answerer() func(*coveyv1.Answer) {
	asks := m.alike()
	if m.asking.alone {
		asks = []*coveyv1.Ask{m.asking.ask}
	}
	return func(answer *coveyv1.Answer) {
		m.asking.answered = marked(m.asking.answered, asks)
		try(m, withCaller(m, func(ctx context.Context, api API, caller *coveyv1.Caller) (struct{}, error) {
			for _, ask := range asks {
				own := proto.CloneOf(answer)
				own.AskId = ask.GetId()
				_, err := api.AnswerAsk(ctx, &coveyv1.AnswerAskRequest{SessionId: ask.GetSessionId(), Answer: own, Caller: caller})
				if err != nil && status.Code(err) != codes.NotFound { // Another client, or a lasting approval, was first.
					return struct{}{}, err
				}
				if err == nil && answer.GetVerdict() != coveyv1.Verdict_VERDICT_REFUSE {
					answer.Verdict = coveyv1.Verdict_VERDICT_ONCE // The approval is stored now.
				}
			}
			return struct{}{}, nil
		}), func(_ struct{}, err error) {
			if m.fail(err); err != nil {
				m.asking.answered = nil
			}
		})
	}
}

func marked(set map[string]bool, asks []*coveyv1.Ask) map[string]bool {
	if set == nil {
		set = map[string]bool{}
	}
	for _, ask := range asks {
		set[ask.GetId()] = true
	}
	return set
}

// answers lists the choices for the shown ask. An item's note is its key.
func (m *model) answers() []item {
	ask := m.asking.ask
	if len(ask.GetQuestions()) > 0 {
		return m.options()
	}
	verdict := func(v coveyv1.Verdict) func() { return func() { m.answerer()(&coveyv1.Answer{Verdict: v}) } }
	yes, no, why := "Allow once", "Refuse", "Refuse, and say what to do instead"
	switch ask.GetKind() {
	case coveyv1.AskKind_ASK_KIND_PLAN:
		yes, no, why = "Carry out the plan", "Keep planning", "Say what to change"
	case coveyv1.AskKind_ASK_KIND_DOOM_LOOP:
		yes = "Let it go on"
	}
	items := []item{{note: "y", label: yes, pick: verdict(coveyv1.Verdict_VERDICT_ONCE)}}
	if len(display.Lasting(ask)) > 0 {
		items = append(items,
			item{note: "s", label: "Allow for this session", pick: verdict(coveyv1.Verdict_VERDICT_SESSION)},
			item{note: "a", label: "Always allow in this project", pick: verdict(coveyv1.Verdict_VERDICT_ALWAYS)})
	}
	return append(items, item{note: "n", label: no, pick: verdict(coveyv1.Verdict_VERDICT_REFUSE)}, item{note: "r", label: why, pick: func() {
		answer := m.answerer()
		m.dialog = newField(why, "", "", func(reason string) { answer(&coveyv1.Answer{Verdict: coveyv1.Verdict_VERDICT_REFUSE, Reason: reason}) })
	}})
}

// answerKey reports whether the shown ask took a key.
func (m *model) answerKey(msg tea.KeyPressMsg) bool {
	a, key, items := &m.asking, msg.Keystroke(), m.answers()
	if m.now().Sub(a.shown) < seenTime {
		a.shown = m.now() // A key that is held down answers one ask, not the queue.
		return true
	}
	switch i := slices.IndexFunc(items, func(i item) bool { return i.note == key }); {
	case i >= 0:
		a.cursor = i
		items[i].pick()
	case key == "enter", key == "space" && len(a.ask.GetQuestions()) > 0:
		items[a.cursor].pick()
	case key == "up", key == "shift+tab":
		a.cursor = (a.cursor + len(items) - 1) % len(items)
	case key == "down", key == "tab":
		a.cursor = (a.cursor + 1) % len(items)
	case key == "o":
		a.alone = !a.alone
	case key == "esc":
		a.later, a.ask = marked(a.later, m.waiting()), nil
	default:
		return len(a.detail.lines) > a.detail.height && a.detail.scroll(key)
	}
	return true
}
