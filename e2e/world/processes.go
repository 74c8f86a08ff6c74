package world

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// proc reads a file about a process. One that has ended has empty files.
func proc(pid int, name string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(data)
}

// Descendants lists the processes under one.
func Descendants(pid int) (all []int) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))
	for _, thread := range threads {
		for field := range strings.FieldsSeq(proc(pid, "task/"+filepath.Base(thread)+"/children")) {
			if child, err := strconv.Atoi(field); err == nil {
				all = append(append(all, child), Descendants(child)...)
			}
		}
	}
	return all
}

var ended = regexp.MustCompile(`(?s)State:\s+[ZX].*Threads:\s+[01]\n`)

// Alive reports whether any thread of a process still runs.
func Alive(pid int) bool {
	status := proc(pid, "status")
	return status != "" && !ended.MatchString(status)
}

// CommandLine returns a process's arguments, joined by spaces.
func CommandLine(pid int) string {
	return strings.TrimSpace(strings.ReplaceAll(proc(pid, "cmdline"), "\x00", " "))
}

var pss = regexp.MustCompile(`(?m)^Pss:\s+(\d+)`)

// MemoryMB sums the proportional set size of a process and its descendants.
func MemoryMB(pid int) float64 {
	kilobytes := 0
	// A child that has not yet started its program runs in its parent's memory, and shows all of it again.
	// PostgreSQL's children have memory of their own, and command lines of their own.
	program := func(pid int) string {
		path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		return path + " " + proc(pid, "cmdline")
	}
	own := program(pid)
	for _, pid := range append(slices.DeleteFunc(Descendants(pid), func(child int) bool { return program(child) == own }), pid) {
		if match := pss.FindStringSubmatch(proc(pid, "smaps_rollup")); match != nil {
			size, _ := strconv.Atoi(match[1])
			kilobytes += size
		}
	}
	return float64(kilobytes) / 1024
}
