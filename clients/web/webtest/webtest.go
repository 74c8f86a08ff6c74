// Package webtest runs the scripts in clients/web/test, which drive the console in Chromium.
package webtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// Workspace is the folder of the npm workspace.
func Workspace() string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(here, "../../..")
}

// Missing says what must be installed before a script can run, or is nil.
func Missing() error {
	_, node := exec.LookPath("node")
	_, browser := exec.LookPath("chromium")
	_, modules := os.Stat(filepath.Join(Workspace(), "node_modules", "playwright-core"))
	if err := errors.Join(node, browser, modules); err != nil {
		return fmt.Errorf("this needs what .ci/install-web installs: %w", err)
	}
	return nil
}

// Run runs a script in a folder, and returns what it printed.
func Run(ctx context.Context, dir string, env []string, script string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "node", append([]string{filepath.Join(Workspace(), "web", "test", script)}, args...)...)
	cmd.Dir, cmd.Env = dir, append(env[:len(env):len(env)], "COVEY_SCREENSHOTS="+os.Getenv("COVEY_SCREENSHOTS"))
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", script, err, output)
	}
	return string(output), err
}
