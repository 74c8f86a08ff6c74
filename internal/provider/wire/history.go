package wire

import (
	"encoding/json"
	"runtime"
	"slices"
	"sync"
	"weak"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Turn is one message as a protocol writes it. Its items are shared, and must not be changed.
type Turn struct {
	Role  string
	Items []json.RawMessage
	// Results says that it holds tools' results, and Thinks that it begins with signed thought.
	// A protocol sets them if it needs them.
	Results, Thinks bool
}

// Add appends an item.
func (t *Turn) Add(item any) { t.Items = append(t.Items, JSON(item)) }

// History remembers each message's encoding for as long as the message lives.
// Its zero value is ready, and it is safe for concurrent use.
type History struct {
	entries sync.Map // weak.Pointer[coveyv1.Message] to *entry
}

type entry struct {
	mu   sync.Mutex
	form form
	turn Turn
	// distrusted says that the provider has rejected opaque data in a request that held this message.
	distrusted bool
}

// form is all that an encoding depends on besides the message.
type form struct {
	id, pkg, name, dialect string
	images, gifs, pdfs     bool
	// own says that this model wrote the message, or the calls that it answers.
	own bool
	// flat says that calls and results become text, as the request has no tools.
	flat bool
}

func (h *History) entry(message *coveyv1.Message) *entry {
	key := weak.Make(message)
	found, ok := h.entries.Load(key)
	if !ok {
		if found, ok = h.entries.LoadOrStore(key, &entry{}); !ok {
			runtime.AddCleanup(message, func(key weak.Pointer[coveyv1.Message]) { h.entries.Delete(key) }, key)
		}
	}
	return found.(*entry)
}

// distrust keeps the messages' reasoning and opaque data from being sent again, and reports
// whether there was any.
func (h *History) distrust(model string, messages []*coveyv1.Message) (changed bool) {
	for _, message := range messages {
		if message.GetModel() == model && slices.ContainsFunc(message.GetParts(), func(p *coveyv1.Part) bool { return len(p.GetOpaque()) > 0 }) {
			e := h.entry(message)
			e.mu.Lock()
			changed = changed || !e.distrusted
			e.distrusted, e.form = true, form{}
			e.mu.Unlock()
		}
	}
	return changed
}

// Turns encodes the history, calling encode only for messages that it has not yet seen. Those
// that encode gets hold only what the model accepts. The dialect names whatever else encode
// depends on. Turns without items are left out. Call AdaptTools first.
func (c *Call) Turns(dialect string, encode func(*coveyv1.Message) Turn) []Turn {
	f := form{
		id: c.ID, pkg: c.Package, name: c.Model.ID, dialect: dialect, flat: len(c.Tools) == 0, gifs: !c.Is("gemini", "grok"),
		images: slices.Contains(c.Model.Modalities.Input, "image"), pdfs: slices.Contains(c.Model.Modalities.Input, "pdf"),
	}
	turns := make([]Turn, 0, len(c.Messages)+1)
	var caller *coveyv1.Message
	for _, message := range c.Messages {
		if message.GetRole() != coveyv1.Role_ROLE_TOOL {
			caller = message
		}
		f.own = caller.GetModel() == c.ID
		e := c.history.entry(message)
		e.mu.Lock()
		if e.form != f {
			e.form, e.turn = f, encode(f.adapt(message, caller, f.own && !e.distrusted))
		}
		turn := e.turn
		e.mu.Unlock()
		if len(turn.Items) > 0 {
			turns = append(turns, turn)
		}
	}
	// Providers want the user to speak first and last.
	user := func(text string) Turn {
		return encode(&coveyv1.Message{Role: coveyv1.Role_ROLE_USER, Parts: []*coveyv1.Part{textPart(text)}})
	}
	isModel := func(turn Turn) bool { return turn.Role == "assistant" || turn.Role == "model" }
	if len(turns) == 0 || isModel(turns[0]) {
		turns = slices.Insert(turns, 0, user("Begin."))
	}
	if isModel(turns[len(turns)-1]) {
		turns = append(turns, user("Continue."))
	}
	return turns
}
