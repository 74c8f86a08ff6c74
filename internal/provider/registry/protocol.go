package registry

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/covey-dev/covey/internal/config/named"
	"github.com/covey-dev/covey/internal/provider/bedrock"
	"github.com/covey-dev/covey/internal/provider/claude"
	"github.com/covey-dev/covey/internal/provider/gemini"
	"github.com/covey-dev/covey/internal/provider/openai"
	"github.com/covey-dev/covey/internal/provider/wire"
)

// unknownClaudeOutput is the cap for a model of unknown limits, since Messages demands one.
const unknownClaudeOutput = 8192

// protocolOf picks a target's protocol, and says whether its cache is written at our request.
func protocolOf(t *wire.Target) (protocol wire.Protocol, writesCache bool, err error) {
	messages := func(platform wire.Protocol) (wire.Protocol, bool, error) {
		t.Model.Limit.Output = cmp.Or(t.Model.Limit.Output, unknownClaudeOutput)
		return platform, true, nil
	}
	responses := false
	switch t.Package {
	case "anthropic":
		return messages(claude.Messages)
	case "google-vertex/anthropic":
		return messages(claude.Vertex)
	case "amazon-bedrock":
		if t.Is("claude") {
			return messages(claude.Bedrock)
		}
		return bedrock.Converse, bedrock.MarksCache(t), nil
	case "google", "google-vertex":
		if t.Package == "google-vertex" && t.Is("claude") {
			return messages(claude.Vertex)
		}
		return gemini.Generate, false, nil
	case "openai", "azure":
		responses = t.Settings["useCompletionUrls"] != true && t.Settings["useDeploymentBasedUrls"] != true
	case "xai":
		responses = strings.HasPrefix(t.ID, "xai/")
	case "github-copilot":
		responses = usesPatch(t) && !t.Is("gpt-5-mini")
	case named.Compatible, "openrouter", "groq", "mistral", "cerebras", "togetherai", "deepinfra", "deepseek",
		"fireworks", "perplexity", "alibaba", "vercel":
	default:
		return nil, false, fmt.Errorf("%s: no protocol for npm package %q: if the server speaks Chat Completions, use @ai-sdk/openai-compatible", t.ID, t.Package)
	}
	if responses {
		return openai.Responses, false, nil
	}
	return openai.Chat, openai.MarksCache(t), nil
}
