package registry

import "github.com/covey-dev/covey/internal/provider/wire"

func usesPatch(t *wire.Target) bool { return t.Is("gpt-") && !t.Is("oss", "gpt-4", "gpt-3") }

// guidance corrects the habits that a family of models brings to an agent's work.
func guidance(t *wire.Target) string {
	switch {
	case t.Is("claude"):
		return "Change only what the task needs: no extra files, options or abstractions. " +
			"When calls do not depend on each other, make them in one reply."
	case usesPatch(t):
		return "Change files with apply_patch, never through the shell. Carry the task through to a checked result " +
			"before you end your turn; if a detail is open, choose sensibly and say what you chose."
	case t.Is("gemini"):
		return "Read a file before you edit it, and copy the text to replace exactly, spaces included. " +
			"After a failed edit, read the file again rather than repeat the call. Keep your reasoning out of code comments."
	case t.Is("gpt-", "kimi", "qwen", "glm", "deepseek", "stral", "llama", "gemma", "minimax", "grok"):
		return "Act by calling tools: a call or a change that you only describe in text does not happen. " +
			"Use the tools' exact names and parameters. Go on until the task is done, then answer without a call."
	}
	return ""
}
