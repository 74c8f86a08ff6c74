package host

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/covey-dev/covey/internal/config"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/view"
)

const (
	healthy = coveyv1.Health_HEALTH_OK
	warning = coveyv1.Health_HEALTH_WARNING
	broken  = coveyv1.Health_HEALTH_BROKEN
)

// Diagnose reports on the sandbox, views, the programs that tools need, and disk use.
func (h *Host) Diagnose(_ context.Context, request *hostv1.DiagnoseRequest) (*hostv1.DiagnoseResponse, error) {
	settings, err := settingsOf(request.GetSandbox())
	if err != nil {
		return nil, err
	}
	response := &hostv1.DiagnoseResponse{}
	add := func(name string, health coveyv1.Health, detail string) {
		response.Checks = append(response.Checks, &coveyv1.Check{Name: name, Health: health, Detail: valid(detail)})
	}
	b, err := h.backend(settings)
	switch {
	case err != nil:
		add("sandbox", broken, err.Error())
	case b.unconfined != "":
		add("sandbox", warning, "none, so shell commands ask: "+b.unconfined)
	default:
		add("sandbox", healthy, b.name)
	}
	if h.viewKind(b) == view.Overlay {
		add("views", healthy, "overlays")
	} else {
		add("views", warning, "each writing subagent gets a copy of the project: overlays need the sandbox, Linux 5.11, and a local file system under "+h.dir)
	}
	env := config.EnvOf(request.GetSandbox().GetEnvironment())
	for _, program := range [][3]string{{"git", "git", "merges and undo"}, {"ripgrep", "rg", "grep and glob"}} {
		if path := lookPath(env, program[1]); path != "" {
			add(program[0], healthy, path)
		} else {
			add(program[0], broken, fmt.Sprintf("not on PATH, and %s need it: install the package named %s", program[2], program[0]))
		}
	}
	if h.shared == nil { // A shared disk holds other tenants' files, and is its admin's concern.
		add("disk", healthy, h.diskUse())
	}
	return response, nil
}

func lookPath(env config.Env, program string) string {
	for _, folder := range filepath.SplitList(env.Get("PATH")) {
		path := filepath.Join(folder, program)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path
		}
	}
	return ""
}

func (h *Host) diskUse() string {
	projects, _ := os.ReadDir(filepath.Join(h.dir, "projects"))
	megabytes := func(parts ...string) (total float64) {
		for _, entry := range projects {
			for _, part := range parts {
				total += float64(layer.Size(filepath.Join(h.dir, "projects", entry.Name(), part))) / 1e6
			}
		}
		return total
	}
	unmerged := 0
	for _, entry := range projects {
		views, _ := h.projectNamed(entry.Name()).views.List()
		for _, v := range views {
			if !v.Spent {
				unmerged++
			}
		}
	}
	return fmt.Sprintf("snapshots %.1f MB, views %.1f MB (%d unmerged), search indexes %.1f MB, scratch %.1f MB, in %s",
		megabytes("snapshots"), megabytes("layers", "chain", "views"), unmerged, megabytes("index"),
		float64(layer.Size(h.scratch(""))+layer.Size(h.journal.Dir))/1e6, h.dir)
}
