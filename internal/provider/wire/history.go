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
	// withheld is what each model has rejected in a request that held this message.
	withheld map[string]content
}

// form is all that an encoding depends on besides the message.
type form struct {
	id, pkg, name, dialect string
	images, gifs, pdfs     bool
	// own says that this model wrote the message, or the calls that it answers.
	own bool
	// flat says that calls and results become text, as the request has no tools.
	flat     bool
	withheld content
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

// content is a set of things that a message can be sent without.
type content int

const (
	signatures content = 1 << iota
	files
)

func contentOf(message *coveyv1.Message, model string) (held content) {
	for _, part := range message.GetParts() {
		if len(part.GetOpaque()) > 0 && message.GetModel() == model {
			held |= signatures
		}
		if part.GetAttachment() != nil || len(part.GetResult().GetAttachments()) > 0 {
			held |= files
		}
	}
	return held
}

// withhold keeps what a model has rejected from being sent to it again with these messages, and
// reports whether they held any.
func (h *History) withhold(rejected content, model string, messages []*coveyv1.Message) (changed bool) {
	for _, message := range messages {
		if contentOf(message, model)&rejected == 0 {
			continue
		}
		e := h.entry(message)
		e.mu.Lock()
		if e.withheld == nil {
			e.withheld = map[string]content{}
		}
		changed = changed || e.withheld[model]&rejected == 0
		e.withheld[model] |= rejected
		e.mu.Unlock()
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
		if f.withheld = e.withheld[c.ID]; e.form != f {
			e.form, e.turn = f, encode(f.adapt(message, caller))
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
