package conformance

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/provider"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestStreamsTextAndPricesIt(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, m *mock) {
		m.then(m.reply(thought("Let me see."), text("Hello there.")))
		var deltas []string
		reply, err := m.client().Stream(t.Context(), converseAbout(t).Request, func(kind coveyv1.DeltaKind, piece string) {
			deltas = append(deltas, fmt.Sprintf("%d:%s", kind, piece))
		})
		if err != nil {
			t.Fatal(err)
		}
		equalLists(t, "deltas", deltas, []string{"2:Let m", "2:e see.", "1:Hello ", "1:there."})
		parts, usage := reply.Message.Parts, reply.Usage
		equal(t, "reply", fmt.Sprint(len(parts), parts[0].GetReasoning(), parts[1].GetText(), reply.Finish), "2Let me see.Hello there.stop")
		equal(t, "author", reply.Message.Model, m.name+"/"+m.model)
		equal(t, "tokens", [3]int64{usage.InputTokens, usage.CacheReadTokens, usage.OutputTokens}, [3]int64{100, 40, 20})
		equal(t, "microdollars", math.Round(usage.Cost*1e6), 100*10+40*1+20*50)
		equal(t, "unpriced", usage.Unpriced, false)
		equal(t, "system prompt", m.last().system, "Be brief.")
		equalLists(t, "tools", m.last().tools, []string{"read", "now"})
		equal(t, "key", strings.TrimPrefix(m.last().header.Get(m.keyHeader), "Bearer "), secret)
	})
}

func TestAnUnknownPriceIsNotZero(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, m *mock) {
		m.change(func(model *config.Model) { model.Cost.CacheRead = nil })
		m.then(m.reply(text("Hi.")))
		usage := converseAbout(t).step(m.client()).Usage
		equal(t, "unpriced", usage.Unpriced, true)
		equal(t, "microdollars known", math.Round(usage.Cost*1e6), 2000)
	})
}

func TestCallsAndSignaturesGoBackExactlyAfterAResume(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, m *mock) {
		items := []item{thought("Both, <then>."), text("Reading."), call("aaaaaaaa1", `{"path":"a"}`), call("bbbbbbbb2", `{"path":"b"}`)}
		if strings.Contains(m.name, "gemini") || m.name == "chat" {
			items[2].signature = newSignature()
		}
		if strings.Contains(m.name, "messages") {
			items = slices.Insert(items, 3, item{kind: "redacted", signature: newSignature()})
		}
		m.then(m.reply(items...), m.reply(text("Done.")))
		c := converseAbout(t)
		c.Variant = "high"
		equal(t, "finish, though the provider said stop", c.step(m.client()).Finish, "tool_calls")
		c.resume()
		c.step(m.client())
		for i := range items {
			if m.name == "vertex-gemini" {
				items[i].id = ""
			}
		}
		equalLists(t, "replayed", m.last().items[1:1+len(items)], items)
	})
}

func TestBadCallsDoNotPoisonTheHistory(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, m *mock) {
		misnamed := item{kind: "call", name: "functions.read<|x|>", text: "{}"}
		m.then(m.reply(call("", `{"path":"a`), call("same00000", ""), call("same00000", "[1]"), misnamed), m.reply(text("Sorry.")))
		if strings.Contains(m.name, "gemini") { // It sends arguments as an object, or not at all.
			m.script[0] = m.reply(call("", ""), call("same00000", ""), call("same00000", ""), misnamed)
		}
		c, model := converseAbout(t), m.client()
		c.output = ""
		var malformed []string
		for _, call := range callsOf(c.step(model)) {
			equal(t, "arguments", call.Arguments, "{}")
			equal(t, "id is empty", call.ModelCallId == "", false)
			malformed = append(malformed, call.MalformedArguments)
		}
		if !strings.Contains(m.name, "gemini") {
			equalLists(t, "malformed", malformed, []string{`{"path":"a`, "", "[1]", ""})
		}
		c.step(model)
		equal(t, "results", len(m.last().of("result")), 4)
	})
}

func TestAnyHistorySuitsAnyModel(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, next *mock) {
		for _, r := range routes {
			first, c := newMock(t, r), converseAbout(t)
			id := map[bool]string{false: "call_00:1", true: "call_0001"}[strings.Contains(r.name, "messages")]
			first.then(first.reply(thought("Private."), text(" \n"), call(id, `{"path":"a"}`)))
			c.step(first.client())
			first.then(first.reply(thought("Private."), call(id, `{"path":"b"}`))) // Some models repeat their ids.
			c.step(first.client())
			for _, message := range c.Messages {
				if message.Model != "" {
					message.Model += "-before"
				}
			}
			c.Variant = "high"
			next.then(next.reply(text("Fine.")))
			c.step(next.client())
			equal(t, "calls from "+r.name, len(next.last().of("call")), 2)
			equal(t, "thought of "+r.name+" is passed on", strings.Contains(next.last().body.Raw, "Private."), false)
		}
	})
}

func TestOddHistoriesAreMended(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, m *mock) {
		c, model := converseAbout(t), m.client()
		m.then(m.answer(answer{items: []item{thought("Endless")}, long: true}), m.reply(), m.reply(text("One.")), m.reply(call("aaaaaaaa1", "{}")), m.reply(text("Two.")))
		equal(t, "finish", c.step(model).Finish, "length")
		equal(t, "parts of an empty reply", len(c.step(model).Message.Parts), 0)
		c.step(model)
		c.step(model) // after a reply, with nothing from the user
		c.Messages = append(c.Messages[1:], user(""), user("Steer."), user("Again."))
		c.step(model)
		equal(t, "steering arrives", strings.Contains(m.last().body.Raw, "Again."), true)
	})
}

func TestRejectedSignaturesAreStrippedOnceAndForAll(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, m *mock) {
		rejected := refuse(400, "{\"error\":{\"message\":\"messages.1.content.0: Invalid `signature` in `thinking` block\"}}")
		old, fresh := thought("Old."), thought("Fresh.")
		m.then(m.reply(old, call("aaaaaaaa1", "{}")), rejected, m.reply(fresh, call("aaaaaaaa2", "{}")), m.reply(text("Done.")), rejected, rejected)
		c, model := converseAbout(t), m.client()
		c.Variant = "high"
		c.step(model)
		c.System = "Another prompt."
		c.step(model)
		c.step(model)
		equal(t, "old is sent", slices.Contains(signaturesOf(m.last()), old.signature), false)
		equal(t, "fresh is sent", slices.Contains(signaturesOf(m.last()), fresh.signature), true)
		equal(t, "failure when stripping does not help", c.fail(model).Failure, provider.Fatal)
		equal(t, "requests", len(m.all()), 6)
	})
}

func TestEachRequestExtendsTheLast(t *testing.T) {
	unmarked := strings.NewReplacer(`,"cache_control":{"type":"ephemeral"}`, "", `,{"cachePoint":{"type":"default"}}`, "")
	onEveryRoute(t, func(t *testing.T, m *mock) {
		c, model := converseAbout(t), m.client()
		c.CacheKey = strings.Repeat("a long key ", 10)
		for i := range 4 {
			m.then(m.reply(thought("Next."), call(fmt.Sprint("aaaaaaaa", i), `{"z":1, "a":2}`)))
			if c.step(model); i == 1 {
				c.resume()
				model = m.client()
			}
		}
		for i, request := range m.all()[1:] {
			before := strings.TrimSuffix(unmarked.Replace(m.all()[i].body.Raw), "]}")
			if !strings.HasPrefix(unmarked.Replace(request.body.Raw), before) {
				t.Errorf("%s\ndoes not extend\n%s", request.body.Raw, before)
			}
		}
		equal(t, "cache markers", markersIn(m.last()), m.markers)
		equal(t, "cache key", m.last().body.Get("prompt_cache_key").Exists(), m.npm == "openai" || m.npm == "azure")
	})
}

func markersIn(s seen) int {
	return strings.Count(s.body.Raw, `"cache_control"`) + strings.Count(s.body.Raw, `"cachePoint"`)
}

func TestCachingCanBeTurnedOffOrNarrowed(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, m *mock) {
		for _, policy := range []any{"none", []any{"system"}} {
			m.options()["cache"] = policy
			m.then(m.reply(text("Hi.")))
			c := converseAbout(t)
			c.CacheKey = "key"
			c.step(m.client())
		}
		equal(t, "anything cached under none", strings.Contains(m.all()[0].body.Raw, "cache"), false)
		equal(t, "markers for the system prompt alone", markersIn(m.last()), min(1, m.markers))
	})
}

func TestCallsCanBeForbiddenAndToolsLeftOut(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, m *mock) {
		m.then(m.reply(thought("Hm."), call("aaaaaaaa1", `{"path":"a"}`)), m.reply(text("Words.")), m.reply(text("Summary.")))
		c, model := converseAbout(t), m.client()
		c.step(model)
		equal(t, "forbidden unasked", m.last().forbids, false)
		c.ForbidCalls = true
		c.step(model)
		equal(t, "forbidden", m.last().forbids, true)
		c.Tools = nil
		c.step(model)
		equal(t, "a field about tools", strings.Contains(m.last().body.Raw, `"tool`), false)
		equal(t, "the result is still there", strings.Contains(m.last().body.Raw, `read]\ncontents`), true)
	})
}
