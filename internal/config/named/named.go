// Package named lists the model providers that work by their name alone.
package named

// Provider says where a provider is and how its key is found.
type Provider struct {
	// ID is the same as in OpenCode.
	ID string
	// Package selects the protocol.
	Package string
	BaseURL string
	// Keys are the variables that can hold its key.
	Keys []string
	// Large is its model for work, and Small the one for titles.
	Large, Small string
	// Local says that it runs on the user's machine, costs nothing and needs no key.
	Local bool
}

// Compatible is the package of servers that imitate Chat Completions.
const Compatible = "openai-compatible"

// Providers is in order of preference, for a user who names no model.
var Providers = []Provider{
	{"anthropic", "anthropic", "https://api.anthropic.com/v1", []string{"ANTHROPIC_API_KEY"}, "claude-sonnet-5", "claude-haiku-4-5-20251001", false},
	{"openai", "openai", "https://api.openai.com/v1", []string{"OPENAI_API_KEY"}, "gpt-5.6-terra", "gpt-5.4-nano", false},
	{"google", "google", "https://generativelanguage.googleapis.com/v1beta", []string{"GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"}, "gemini-3.1-pro-preview-customtools", "gemini-3.5-flash-lite", false},
	{"openrouter", "openrouter", "https://openrouter.ai/api/v1", []string{"OPENROUTER_API_KEY"}, "anthropic/claude-sonnet-4.6", "anthropic/claude-haiku-4.5", false},
	{"xai", "xai", "https://api.x.ai/v1", []string{"XAI_API_KEY"}, "grok-4.5", "grok-4.20-non-reasoning", false},
	{"deepseek", Compatible, "https://api.deepseek.com/v1", []string{"DEEPSEEK_API_KEY"}, "deepseek-v4-pro", "deepseek-v4-flash", false},
	{"mistral", "mistral", "https://api.mistral.ai/v1", []string{"MISTRAL_API_KEY"}, "mistral-large-latest", "mistral-small-latest", false},
	{"moonshotai", Compatible, "https://api.moonshot.ai/v1", []string{"MOONSHOT_API_KEY"}, "kimi-k3", "", false},
	{"zai", Compatible, "https://api.z.ai/api/paas/v4", []string{"ZAI_API_KEY", "ZHIPU_API_KEY"}, "glm-5.2", "glm-5-turbo", false},
	{"minimax", "anthropic", "https://api.minimax.io/anthropic/v1", []string{"MINIMAX_API_KEY"}, "MiniMax-M2.7", "", false},
	{"groq", "groq", "https://api.groq.com/openai/v1", []string{"GROQ_API_KEY"}, "moonshotai/kimi-k2-instruct-0905", "", false},
	{"cerebras", "cerebras", "https://api.cerebras.ai/v1", []string{"CEREBRAS_API_KEY"}, "gpt-oss-120b", "", false},
	{"togetherai", "togetherai", "https://api.together.xyz/v1", []string{"TOGETHER_API_KEY", "TOGETHER_AI_API_KEY"}, "openai/gpt-oss-120b", "", false},
	{"fireworks-ai", Compatible, "https://api.fireworks.ai/inference/v1", []string{"FIREWORKS_API_KEY"}, "accounts/fireworks/models/deepseek-v4-pro-0813", "accounts/fireworks/models/deepseek-v4-flash-0731", false},
	{"vercel", Compatible, "https://ai-gateway.vercel.sh/v1", []string{"AI_GATEWAY_API_KEY"}, "anthropic/claude-sonnet-4.6", "anthropic/claude-haiku-4.5", false},
	{"azure", "azure", "", []string{"AZURE_API_KEY", "AZURE_OPENAI_API_KEY"}, "gpt-5", "", false},
	{"github-copilot", "github-copilot", "https://api.githubcopilot.com", []string{"GITHUB_COPILOT_TOKEN", "GITHUB_TOKEN"}, "claude-sonnet-4.6", "gpt-5-mini", false},
	{"huggingface", Compatible, "https://router.huggingface.co/v1", []string{"HF_TOKEN"}, "zai-org/GLM-5.2:fireworks-ai", "", false},
	{"amazon-bedrock", "amazon-bedrock", "", []string{"AWS_BEARER_TOKEN_BEDROCK"}, "anthropic.claude-sonnet-5", "anthropic.claude-haiku-4-5-20251001-v1:0", false},
	{"google-vertex", "google-vertex", "", nil, "gemini-3.1-pro-preview", "gemini-3-flash-preview", false},
	{"google-vertex-anthropic", "google-vertex/anthropic", "", nil, "claude-sonnet-4-6", "claude-haiku-4-5@20251001", false},
	{"ollama", Compatible, "http://127.0.0.1:11434/v1", []string{"OLLAMA_API_KEY"}, "", "", true},
	{"lmstudio", Compatible, "http://127.0.0.1:1234/v1", []string{"LMSTUDIO_API_KEY"}, "", "", true},
	{"llama.cpp", Compatible, "http://127.0.0.1:8080/v1", []string{"LLAMA_API_KEY"}, "", "", true},
	{"vllm", Compatible, "http://127.0.0.1:8000/v1", []string{"VLLM_API_KEY"}, "", "", true},
}

// Find returns a named provider.
func Find(id string) (Provider, bool) {
	for _, provider := range Providers {
		if provider.ID == id {
			return provider, true
		}
	}
	return Provider{}, false
}
