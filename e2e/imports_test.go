package e2e_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/covey-dev/covey/"

func list(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Dir = ".."
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("go list %q: %v", args, err)
	}
	return string(output)
}

func under(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") })
}

func TestEachLayerImportsOnlyThoseBeneathIt(t *testing.T) {
	allowed := map[string][]string{
		"proto":     {"proto"},
		"internal":  {"proto", "internal"},
		"sandbox":   {"proto", "internal", "sandbox"},
		"workflows": {"proto", "internal", "workflows"},
		"workers":   {"proto", "internal", "sandbox", "workflows", "workers"},
		"services":  {"proto", "internal", "sandbox", "workflows", "workers", "services"},
		"clients":   {"proto", "internal/config", "internal/program", "internal/sessionid", "internal/tally", "clients"},
		"deploy":    {},
		"cmd":       {"proto", "internal", "sandbox", "workers", "services", "clients"},
	}
	// Bringing a server's result into a checkout is the same merge as a subagent's.
	exceptions := map[string][]string{"clients/workspace": {"sandbox", "internal"}}
	for line := range strings.Lines(list(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")) {
		paths := strings.Fields(line)
		importer := strings.TrimPrefix(paths[0], module)
		layer, _, _ := strings.Cut(importer, "/")
		if allowed[layer] == nil {
			t.Errorf("%s is in no layer of docs/architecture.md", importer)
		}
		for _, path := range paths[1:] {
			if imported, ours := strings.CutPrefix(path, module); ours && !under(imported, allowed[layer]...) && !under(imported, exceptions[importer]...) {
				t.Errorf("%s imports %s, but %s may import only %v", importer, imported, layer, allowed[layer])
			}
		}
	}
}

func TestHeavyLibrariesStayInTheDaemon(t *testing.T) {
	models := []string{"github.com/openai", "github.com/anthropics", "google.golang.org/genai"}
	servers := []string{"go.temporal.io", "modernc.org/sqlite"}
	for _, rule := range []struct {
		packages, why string
		barred        []string
	}{
		{"./cmd/covey", "it starts for every command", slices.Concat(models, servers)},
		{"./cmd/covey-worker", "it starts for every agent", slices.Concat(models, servers)},
		{"./sandbox/...", "sandboxes never see a provider", models},
		{"./workflows", "workflows must be deterministic", slices.Concat(models, []string{"go.temporal.io/server", "modernc.org/sqlite"})},
	} {
		for _, path := range strings.Fields(list(t, "-deps", rule.packages)) {
			if under(path, rule.barred...) {
				t.Errorf("%s links %s, but %s", rule.packages, path, rule.why)
				break
			}
		}
	}
}
