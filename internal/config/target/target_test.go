package target

import (
	"flag"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestANameReachesTheCheckAsOneWordWhateverItHolds(t *testing.T) {
	pieces := []string{"a", " ", "'", `"`, `\`, "$(echo x)", "`echo x`", ";", "*", "\n", "{}", "$HOME", "-n", "é", "&", ")"}
	const check = `printf '<%s>' {} "{}" '{}' ./{}/x "it's {}" \"{} "$(printf %s. {})"`
	rapid.Check(t, func(t *rapid.T) {
		name := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 6).Draw(t, "name"), "")
		got, err := exec.Command("sh", "-c", Check(&coveyv1.Batch{Check: check}, name)).CombinedOutput()
		if want := strings.ReplaceAll(`<@><@><@><./@/x><it's @><"@><@.>`, "@", name); err != nil || string(got) != want {
			t.Fatalf("got %q (%v), want %q", got, err, want)
		}
	})
}

func TestAPromptWithoutAPlaceholderStillNamesItsTarget(t *testing.T) {
	for prompt, want := range map[string]string{"Port {}; test {}": "Port a{}; test a{}", "Port it": "Port it\n\nDo this for: a{}"} {
		if got := Prompt(&coveyv1.Batch{Prompt: prompt}, "a{}"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
