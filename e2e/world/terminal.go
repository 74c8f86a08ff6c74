package world

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Tmux runs a command of a tmux server that is the world's own.
func (w *World) Tmux(args ...string) (string, error) {
	cmd := exec.Command("tmux", append([]string{"-S", filepath.Join(w.Root, "tmux"), "-f", os.DevNull, "-u"}, args...)...)
	cmd.Dir, cmd.Env = w.Repo, w.Env()
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("tmux %q: %w: %s", args, err, output)
	}
	return string(output), err
}

// Shows waits until tmux's screen holds all the texts, but none of those that begin with "not ".
func (w *World) Shows(patience time.Duration, texts ...string) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		screen, err := w.Tmux("capture-pane", "-p")
		all := true
		for _, text := range texts {
			text, absent := strings.CutPrefix(text, "not ")
			all = all && strings.Contains(screen, text) != absent
		}
		if all || err != nil {
			return err
		} else if time.Now().After(deadline) {
			return fmt.Errorf("the screen never showed %q:\n%s", texts, screen)
		}
	}
}
