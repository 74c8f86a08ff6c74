//go:build ignore

// Generate writes the models folder from Catwalk's data. Catwalk is not imported, because it would
// raise the versions of libraries that Temporal uses, and parses every provider at once.
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/config"
)

const module = "charm.land/catwalk@v0.52.1"

// sources names Catwalk's files for each of our providers.
var sources = map[string][]string{
	"anthropic": {"anthropic"}, "openai": {"openai"}, "google": {"gemini"}, "openrouter": {"openrouter"},
	"xai": {"xai"}, "deepseek": {"deepseek"}, "moonshotai": {"moonshot"}, "zai": {"zai"}, "minimax": {"minimax"},
	"groq": {"groq"}, "cerebras": {"cerebras"}, "fireworks-ai": {"fireworks"}, "vercel": {"vercel"}, "azure": {"azure"},
	"github-copilot": {"copilot"}, "huggingface": {"huggingface"}, "google-vertex": {"vertexai"},
	"google-vertex-anthropic": {"vertexai"}, "amazon-bedrock": {"bedrock-united-states", "bedrock-europe"},
}

type source struct {
	ID, Name string
	In       float64  `json:"cost_per_1m_in"`
	Out      float64  `json:"cost_per_1m_out"`
	CachedA  float64  `json:"cost_per_1m_in_cached"`
	CachedB  float64  `json:"cost_per_1m_out_cached"`
	Context  int      `json:"context_window"`
	Output   int      `json:"default_max_tokens"`
	Reasons  bool     `json:"can_reason"`
	Efforts  []string `json:"reasoning_levels"`
	Images   bool     `json:"supports_attachments"`
}

var (
	dated       = regexp.MustCompile(`^(claude-.*)-(\d{8})$`)
	fixedSample = regexp.MustCompile(`(^|/)(gpt-5|o\d|codex)|claude-(opus-4[-.][7-9]|[a-z]+-5)|kimi-k(2\.[5-9]|3)`)
)

func main() {
	var download struct{ Dir string }
	command := exec.Command("go", "mod", "download", "-json", module)
	command.Dir = os.TempDir()
	check(json.Unmarshal(must(command.Output()), &download))
	check(os.WriteFile("models/LICENSE", must(os.ReadFile(filepath.Join(download.Dir, "LICENSE"))), 0o644))
	for provider, files := range sources {
		var lines []string
		add := func(id string, model config.Model) {
			lines = append(lines, fmt.Sprintf("%q: %s", id, must(json.Marshal(model))))
		}
		for _, file := range files {
			var data struct{ Models []source }
			check(json.Unmarshal(must(os.ReadFile(filepath.Join(download.Dir, "internal/providers/configs", file+".json"))), &data))
			for _, m := range data.Models {
				switch {
				case file == "vertexai" && strings.HasPrefix(m.ID, "claude") != strings.HasSuffix(provider, "anthropic"):
					continue
				case file == "vertexai":
					m.ID = dated.ReplaceAllString(m.ID, "$1@$2")
				case provider == "anthropic" && dated.MatchString(m.ID):
					alias := convert(provider, m)
					alias.ID = m.ID
					add(dated.ReplaceAllString(m.ID, "$1"), alias)
				}
				add(m.ID, convert(provider, m))
			}
		}
		slices.Sort(lines)
		check(os.WriteFile("models/"+provider+".json", []byte("{\n"+strings.Join(lines, ",\n")+"\n}\n"), 0o644))
	}
}

func convert(provider string, m source) config.Model {
	model := config.Model{
		Name: m.Name, Limit: config.Limit{Context: m.Context, Output: m.Output}, Efforts: m.Efforts,
		Reasoning: &m.Reasons, Temperature: new(!fixedSample.MatchString(m.ID)), Attachment: &m.Images,
	}
	if provider == "groq" && strings.Contains(m.ID, "kimi-k2-instruct") { // It does not reason, and Groq refuses an effort.
		model.Reasoning, model.Efforts = new(false), nil
	}
	if (provider == "openai" || provider == "azure") && strings.HasPrefix(m.ID, "gpt-5") {
		model.Limit.Input = m.Context - 128_000
		if strings.HasPrefix(m.ID, "gpt-5.") || strings.Contains(m.ID, "codex") { // Only the first GPT-5 has "minimal".
			model.Efforts = slices.DeleteFunc(m.Efforts, func(effort string) bool { return effort == "minimal" })
		}
	}
	// A price of 0 mostly means that it was not known.
	model.Cost.Input, model.Cost.Output = price(m.In), price(m.Out)
	if strings.HasSuffix(m.ID, ":free") {
		model.Cost.Prices = config.Prices{Input: new(0.0), Output: new(0.0), CacheRead: new(0.0)}
	}
	// The two cache prices change places from model to model. A read costs less than plain input,
	// and a write up to twice as much.
	for _, cached := range []float64{m.CachedA, m.CachedB} {
		if cached > 0 && cached < m.In {
			model.Cost.CacheRead = price(min(cached, *cmp.Or(model.Cost.CacheRead, &cached)))
		} else if cached >= m.In && cached <= 2*m.In && cached != m.Out {
			model.Cost.CacheWrite = price(cached)
		}
	}
	if strings.HasPrefix(provider, "google") && strings.HasPrefix(m.ID, "gemini") && strings.Contains(m.ID, "-pro") {
		model.Cost.Over200K = config.Prices{Input: price(2 * m.In), Output: price(1.5 * m.Out), CacheRead: price(2 * *model.Cost.CacheRead)}
	}
	return model
}

func price(dollars float64) *float64 {
	if dollars <= 0 {
		return nil
	}
	return new(math.Round(dollars*1e6) / 1e6)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
