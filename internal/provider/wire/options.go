package wire

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/provider"
)

// Options are settings as users write them, under OpenCode's names.
type Options map[string]any

// Text returns an option, or "" if it is not a string.
func (o Options) Text(name string) string {
	text, _ := o[name].(string)
	return text
}

// Number returns an option, or 0 if it is not a number.
func (o Options) Number(name string) int {
	if n, ok := o[name].(int); ok {
		return n
	}
	n, _ := o[name].(float64)
	return int(n)
}

// Group returns an option that is itself an object.
func (o Options) Group(name string) Options {
	group, _ := o[name].(map[string]any)
	return group
}

// CopyTo puts the options that are set into a body, under the names that the wire uses.
func (o Options) CopyTo(body Object, wireNames map[string]string) {
	for name, wireName := range wireNames {
		if value, ok := o[name]; ok {
			body[wireName] = value
		}
	}
}

const never = time.Duration(math.MaxInt64)

// timeout reads milliseconds, or false for none.
func (o Options) timeout(name string, otherwise time.Duration) time.Duration {
	if o[name] == false {
		return never
	}
	if ms := o.Number(name); ms > 0 {
		return time.Duration(min(ms, math.MaxInt32)) * time.Millisecond
	}
	return otherwise
}

// Effort is the option that a built-in variant sets. Each protocol puts it in its own terms.
const Effort = "reasoningEffort"

var efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// Budget is the tokens of thought that stand for the call's effort, for models that take a number.
func (c *Call) Budget() int {
	return map[string]int{"minimal": 1024, "low": 4000, "medium": 8000, "high": 16000, "xhigh": 24000, "max": 31999}[c.Tuning.Text(Effort)]
}

// Reasons reports whether the model is known to reason.
func (t *Target) Reasons() bool { return isTrue(t.Model.Reasoning) }

func isTrue(flag *bool) bool { return flag != nil && *flag }

func effortsOf(model config.Model) []string {
	if len(model.Efforts) > 0 || !isTrue(model.Reasoning) {
		return model.Efforts
	}
	return []string{"low", "medium", "high"}
}

// Variants names a model's variants: its efforts, then those from the configuration.
func Variants(model config.Model) []string {
	names := slices.Clone(effortsOf(model))
	for _, name := range slices.Sorted(maps.Keys(model.Variants)) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return model.Variants[name]["disabled"] == true })
}

// adjustedBy returns the target with a request's own headers and output limit.
func (t *Target) adjustedBy(req provider.Request) *Target {
	adjusted := *t
	if len(req.Headers) > 0 {
		adjusted.Headers = map[string]string{}
		for _, headers := range []map[string]string{t.Headers, req.Headers} {
			for name, value := range headers {
				adjusted.Headers[http.CanonicalHeaderKey(name)] = value
			}
		}
	}
	if limit := t.Model.Limit.Output; req.MaxOutput > 0 && (limit == 0 || req.MaxOutput < limit) {
		adjusted.Model.Limit.Output = req.MaxOutput
	}
	return &adjusted
}

// tune settles the call's options, and drops what the model would refuse.
func (c *Call) tune() (err error) {
	c.Tuning = Options{}
	maps.Copy(c.Tuning, c.Model.Options)
	maps.Copy(c.Tuning, c.Options)
	variant, configured := c.Model.Variants[c.Variant]
	switch {
	case c.Variant == "":
	case configured && variant["disabled"] != true:
		maps.Copy(c.Tuning, variant)
		delete(c.Tuning, "disabled")
	case configured || !slices.Contains(efforts, c.Variant):
		return fmt.Errorf("no variant %q; it has [%s]", c.Variant, strings.Join(Variants(c.Model), ", "))
	case len(effortsOf(c.Model)) == 0:
		c.Warn(`variant %q is ignored: set "reasoning": true on the model if it can reason`, c.Variant)
	case len(c.Model.Efforts) == 0 && c.Is("claude", "gemini-2"): // any effort has a budget
		c.Tuning[Effort] = c.Variant
	default:
		c.Tuning[Effort] = nearestEffort(c.Variant, effortsOf(c.Model))
	}
	if !isTrue(c.Model.Temperature) {
		c.Temperature, c.TopP = nil, nil
	}
	if c.Temperature != nil && c.Is("claude") {
		c.Temperature, c.TopP = new(min(*c.Temperature, 1)), nil // Claude takes one of the two.
	}
	if c.Model.ToolCall != nil && !*c.Model.ToolCall {
		c.Tools = nil
	}
	c.Cache, err = c.CachePolicy()
	return err
}

// nearestEffort lets one variant serve a job whose agents and fallbacks use different models.
func nearestEffort(wanted string, offered []string) string {
	distance := func(name string) int {
		d := slices.Index(efforts, name) - slices.Index(efforts, wanted)
		return max(d, -d)
	}
	return slices.MinFunc(offered, func(a, b string) int { return distance(a) - distance(b) })
}

// CachePolicy says which parts of a request the provider is asked to cache.
type CachePolicy struct {
	Tools, System, Messages bool
}

// On reports whether anything is cached.
func (p CachePolicy) On() bool { return p != CachePolicy{} }

// CachePolicy reads the provider's option "cache".
func (t *Target) CachePolicy() (CachePolicy, error) {
	switch setting := t.Settings["cache"].(type) {
	case nil:
		return CachePolicy{true, true, true}, nil
	case string:
		if on := setting == "auto"; on || setting == "none" {
			return CachePolicy{on, on, on}, nil
		}
	case []any:
		has := func(part string) bool { return slices.Contains(setting, any(part)) }
		if !slices.ContainsFunc(setting, func(part any) bool { return part != "tools" && part != "system" && part != "messages" }) {
			return CachePolicy{has("tools"), has("system"), has("messages")}, nil
		}
	}
	return CachePolicy{}, fmt.Errorf(`options.cache must be "auto", "none" or a list of "tools", "system" and "messages", not %v`, t.Settings["cache"])
}

// Sampling puts the temperature and top-p into a body, the latter under the protocol's name for it.
func (c *Call) Sampling(body Object, topP string) {
	if c.Temperature != nil {
		body["temperature"] = *c.Temperature
	}
	if c.TopP != nil {
		body[topP] = *c.TopP
	}
}
