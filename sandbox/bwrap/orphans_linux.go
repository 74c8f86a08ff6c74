package bwrap

import (
	"os"
	"regexp"
	"strconv"
	"strings"
)

// EndOrphans ends what is left of this worker's sandboxes that were cut off as they started.
//
// Bubblewrap clones the sandbox's first process, which waits for a word from it and only later asks to
// die with it. If bubblewrap dies in between, as it does when the daemon is killed, that process waits
// for ever. It has run nothing. The search reads all of /proc, so it has no place in a start.
func EndOrphans(worker string) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || !isOrphan(pid, worker) {
			continue
		}
		// A handle, taken before the second look, cannot lead to a later process with the same id.
		if process, err := os.FindProcess(pid); err == nil {
			if isOrphan(pid, worker) {
				_ = process.Kill() // It may be another user's.
			}
			_ = process.Release()
		}
	}
}

// isOrphan reports whether a process is the first of one of worker's sandboxes, and no longer the child
// of the bubblewrap that leads its session.
func isOrphan(pid int, worker string) bool {
	read := func(name string) string {
		content, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name) // One that has ended has none.
		return string(content)
	}
	if read("comm") != "bwrap\n" {
		return false
	}
	if line := read("cmdline"); !strings.HasPrefix(line, "bwrap\x00") || !strings.HasSuffix(line, "\x00"+worker+"\x00") {
		return false
	}
	ids := regexp.MustCompile(`(?s)\nPPid:\t(\d+)\n.*\nNSpid:[\t\d]+\t1\n.*\nNSsid:\t(\d+)`).FindStringSubmatch(read("status"))
	return ids != nil && ids[1] != ids[2]
}
