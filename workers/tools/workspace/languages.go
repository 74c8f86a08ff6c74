package workspace

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/language"
	"github.com/covey-dev/covey/workers/tools/process"
)

// Languages says which language servers and formatters the call may use.
func (c *Call) Languages() (settings config.Languages) {
	if encoded := c.Request.GetCall().GetLanguages(); len(encoded) > 0 {
		_ = json.Unmarshal(encoded, &settings) // The runner encoded it.
	}
	return settings
}

// Above lists the folders that hold a resolved path, from its own up to the project's. It is empty
// for a path outside the project.
func (w *Workspace) Above(path string) (folders []string) {
	project := w.Resolve(w.Project)
	if _, inside := Within(project, path); !inside {
		return nil
	}
	for path != project {
		path = filepath.Dir(path)
		folders = append(folders, path)
	}
	return folders
}

// Marked returns the first of the folders that has one of the signs, or "". A sign is a file's name,
// or "name:text" for a file that holds the text.
func Marked(folders []string, signs string) string {
	for _, folder := range folders {
		for sign := range strings.FieldsSeq(signs) {
			name, text, _ := strings.Cut(sign, ":")
			path := filepath.Join(folder, name)
			if _, err := os.Stat(path); err == nil && (text == "" || bytes.Contains(Head(path, 1<<20), []byte(text))) {
				return folder
			}
		}
	}
	return ""
}

// Head returns up to limit bytes of a regular file, or nil if there is none to read.
func Head(path string, limit int64) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, err := io.ReadAll(io.LimitReader(file, limit))
	if err != nil {
		return nil
	}
	return content
}

// Program finds a language server or a formatter for a file that lies beneath the folders, or gives
// "". In a trusted project, the project's own copy comes before the PATH's.
func (w *Workspace) Program(name string, folders []string, trusted bool) string {
	var places []string
	if strings.Contains(name, "/") { // Only the configuration names a path.
		places = []string{w.Resolve(w.Project) + "/" + name}
		if filepath.IsAbs(name) || name[0] == '~' {
			places = []string{w.Resolve(filepath.Dir(name)) + "/" + filepath.Base(name)}
		}
	} else if trusted {
		for _, folder := range folders {
			for bin := range strings.FieldsSeq(language.ProjectBins) {
				places = append(places, filepath.Join(folder, bin, name))
			}
		}
	}
	for _, place := range append(places, name) {
		if path, err := process.Find(w.Env, place); err == nil {
			return path
		}
	}
	return ""
}

// Offline prepares a language server or a formatter. Toolchains that would fetch what they lack are
// told not to, unless env says otherwise.
func (w *Workspace) Offline(folder string, command []string, env map[string]string) *exec.Cmd {
	cmd := exec.Command(command[0], command[1:]...) //nolint:noctx // process.Family ends it, with its descendants.
	cmd.Dir = folder
	cmd.Env = slices.Concat(w.Env, []string{"GOPROXY=off", "CARGO_NET_OFFLINE=true", "RUSTUP_AUTO_INSTALL=0", "npm_config_offline=true", "UV_OFFLINE=1"})
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}
