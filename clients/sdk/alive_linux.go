package sdk

import (
	"bytes"
	"fmt"
	"os"
)

// alive is false for a zombie too: in a container, nothing may ever reap a daemon.
func alive(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return false
	}
	// The main thread turns zombie while the others, which share its files, are still leaving.
	return !bytes.Contains(status, []byte("\nState:\tZ")) || !bytes.Contains(status, []byte("\nThreads:\t1\n"))
}
