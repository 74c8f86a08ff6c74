// Package program runs another program to its end, and explains a failure in one line.
package program

import (
	"fmt"
	"os/exec"
	"strings"
)

const complaintBytes = 2000

// Run runs a command that errors will call name. They quote the end of what it wrote to standard
// error, unless the caller has sent that elsewhere.
func Run(name string, cmd *exec.Cmd) error {
	var stderr strings.Builder
	if cmd.Stderr == nil {
		cmd.Stderr = &stderr
	}
	err := cmd.Run()
	complaint := strings.Join(strings.Fields(stderr.String()), " ")
	switch {
	case err == nil:
		return nil
	case complaint == "":
		return fmt.Errorf("%s: %w", name, err)
	}
	return fmt.Errorf("%s: %s", name, strings.ToValidUTF8(complaint[max(0, len(complaint)-complaintBytes):], ""))
}

// Output is Run, and returns the standard output less its last line end.
func Output(name string, cmd *exec.Cmd) (string, error) {
	var stdout strings.Builder
	cmd.Stdout = &stdout
	err := Run(name, cmd)
	return strings.TrimSuffix(stdout.String(), "\n"), err
}
