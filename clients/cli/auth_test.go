package cli

import (
	"strings"
	"testing"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/config/auth"
)

func TestAuthSavesListsAndForgetsKeysWithoutShowingThem(t *testing.T) {
	dir := t.TempDir()
	env := config.Env{
		"HOME=" + t.TempDir(), "GROQ_API_KEY=secret-env", `COVEY_CONFIG_CONTENT={"provider":{"own":{}}}`,
		`OPENCODE_AUTH_CONTENT={"openai":{"type":"oauth","refresh":"secret-oauth"}}`,
	}
	for _, step := range []struct {
		command, stdin string
		status         int
		says, saved    string
	}{
		{"login groq", "\ufeffsecret-1\r\n", 0, "Saved", "secret-1"},
		{"login groq", "\n", exitFailed, "nothing was saved", "secret-1"},
		{"login groq", "KEY = secret-2", exitFailed, "one word", "secret-1"},
		{"login own", "secret-3", 0, "Saved", "secret-1"},
		{"login secret-4", "x", exitUsage, "anthropic", "secret-1"},
		{"login", "secret-5", exitUsage, "name a provider", "secret-1"},
		{"list", "", 0, "only in OpenCode", "secret-1"},
		{"list --format json", "", 0, `"GROQ_API_KEY"`, "secret-1"},
		{"logout groq", "", 0, "still has a key in GROQ_API_KEY", ""},
		{"logout groq", "", exitFailed, "holds no key", ""},
	} {
		var out strings.Builder
		a := &app{env: env, stdin: strings.NewReader(step.stdin), stdout: &out, stderr: &out}
		status := a.execute(t.Context(), append([]string{"--dir", dir, "auth"}, strings.Fields(step.command)...))
		saved, _ := auth.Load(env)
		if status != step.status || !strings.Contains(out.String(), step.says) || strings.Contains(out.String(), "secret") || saved["groq"].Key != step.saved {
			t.Errorf("%s: status %d, key %q, output %s", step.command, status, saved["groq"].Key, &out)
		}
	}
}
