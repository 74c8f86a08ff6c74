package registry

import (
	"fmt"

	"github.com/covey-dev/covey/internal/provider/catalog"
	"github.com/covey-dev/covey/internal/provider/openai"
	"github.com/covey-dev/covey/internal/provider/wire"
)

// protocolOf picks a target's protocol, and says whether its cache is written at our request.
func protocolOf(t *wire.Target) (protocol wire.Protocol, writesCache bool, err error) {
	switch t.Package {
	case catalog.Compatible, "openrouter", "groq", "mistral", "cerebras", "togetherai", "deepinfra", "deepseek",
		"fireworks", "perplexity", "alibaba", "vercel", "ollama-ai-provider", "ollama-ai-provider-v2":
		return openai.Chat, openai.MarksCache(t), nil
	}
	return nil, false, fmt.Errorf("%s: no protocol for npm package %q: if the server speaks Chat Completions, use @ai-sdk/openai-compatible", t.ID, t.Package)
}
