package job

import (
	"encoding/json"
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

// hasLanguageServers looks where a sandbox on this machine would. What a container holds is not known.
func hasLanguageServers(cfg *config.Config, caller *coveyv1.Caller) bool {
	if cfg.LSP == nil {
		return false
	} else if cfg.Sandbox.Image != "" || slices.Contains([]string{"docker", "kubernetes"}, cfg.Sandbox.Backend) {
		return true
	}
	for _, server := range cfg.LSP {
		if !server.Disabled && len(server.Command) > 0 {
			return true
		}
	}
	folders := filepath.SplitList(config.EnvOf(caller.GetEnvironment()).Get("PATH"))
	for _, top := range []string{cfg.Project, caller.GetDirectory()} {
		for bin := range strings.FieldsSeq(language.ProjectBins) {
			if cfg.Trusted {
				folders = append(folders, filepath.Join(top, bin))
			}
		}
	}
	return slices.ContainsFunc(language.Servers, func(server language.Server) bool {
		program, _, _ := strings.Cut(server.Command, " ")
		return !server.Linter && !cfg.LSP[server.ID].Disabled && slices.ContainsFunc(folders, func(folder string) bool {
			_, err := os.Stat(filepath.Join(folder, program))
			return err == nil && filepath.IsAbs(folder)
		})
	})
}
