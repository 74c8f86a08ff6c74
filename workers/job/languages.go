package job

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/language"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Languages tells a worker which language servers and formatters it may run. They run a project's
// code without asking, so where no sandbox works they need the user's trust in the project.
func (j *Job) Languages(unconfined bool) []byte {
	cfg := j.Config
	if cfg.LSP == nil && cfg.Formatter == nil || unconfined && !cfg.Trusted {
		return nil
	}
	encoded, _ := json.Marshal(config.Languages{Servers: cfg.LSP, Formatters: cfg.Formatter, Trusted: cfg.Trusted}) // It came from JSON.
	return encoded
}

// OffersLSP reports whether the lsp tool may be of use. A tenant's sandboxes are on another machine.
func (j *Job) OffersLSP(session *coveyv1.Session) bool {
	return j.Config.LSP != nil && (session.GetTenant() != "" || len(j.languageServers()) > 0)
}

// findLanguageServers looks where a sandbox on this machine would. What a container holds is not known.
func findLanguageServers(cfg *config.Config, caller *coveyv1.Caller) (found []string) {
	if cfg.LSP == nil {
		return nil
	} else if cfg.Sandbox.Image != "" || slices.Contains([]string{"docker", "kubernetes"}, cfg.Sandbox.Backend) {
		return []string{"those of the sandbox's image"}
	}
	for _, id := range slices.Sorted(maps.Keys(cfg.LSP)) {
		if server := cfg.LSP[id]; !server.Disabled && len(server.Command) > 0 {
			found = append(found, id)
		}
	}
	folders := filepath.SplitList(config.EnvOf(caller.GetEnvironment()).Get("PATH"))
	if cfg.Trusted {
		for bin := range strings.FieldsSeq(language.ProjectBins) {
			folders = append(folders, filepath.Join(cfg.Project, bin), filepath.Join(caller.GetDirectory(), bin))
		}
	}
	for _, server := range language.Servers {
		program, _, _ := strings.Cut(server.Command, " ")
		installed := func(folder string) bool {
			_, err := os.Stat(filepath.Join(folder, program))
			return err == nil && filepath.IsAbs(folder)
		}
		if own := cfg.LSP[server.ID]; !server.Linter && !own.Disabled && len(own.Command) == 0 && slices.ContainsFunc(folders, installed) {
			found = append(found, server.ID)
		}
	}
	return found
}

// LanguageCheck says, for `covey doctor`, which language servers there are.
func (j *Job) LanguageCheck() *coveyv1.Check {
	check := &coveyv1.Check{Name: "lsp", Health: coveyv1.Health_HEALTH_OK, Detail: strings.Join(j.languageServers(), ", ")}
	if j.Config.LSP == nil {
		check.Detail = "off"
	} else if check.Detail == "" {
		check.Health, check.Detail = coveyv1.Health_HEALTH_WARNING, "on, but no language server is on the PATH"
	}
	return check
}
