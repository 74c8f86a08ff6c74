package main

import (
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/covey-dev/covey/e2e/world"
)

var kernelLines = regexp.MustCompile(`(?m)^(?:Slab|KernelStack|PageTables|Percpu):\s+(\d+)`)

// kernelMB is the whole machine's, so only its growth on an idle one means anything.
func kernelMB() float64 {
	info, _ := os.ReadFile("/proc/meminfo")
	kilobytes := 0
	for _, match := range kernelLines.FindAllSubmatch(info, -1) {
		size, _ := strconv.Atoi(string(match[1]))
		kilobytes += size
	}
	return float64(kilobytes) / 1024
}

// watchMemory samples the daemon and its sandboxes until the function that it returns is called,
// which reports their peak and the kernel's growth.
func (b *bench) watchMemory() (report func(what string)) {
	daemon, before := b.Daemon(), kernelMB()
	var processes, kernel float64
	stop := make(chan string)
	go func() {
		for done := false; !done; {
			select {
			case <-time.After(500 * time.Millisecond):
			case <-stop:
				done = true
			}
			processes, kernel = max(processes, world.MemoryMB(daemon)), max(kernel, kernelMB()-before)
		}
		close(stop)
	}()
	return func(what string) {
		stop <- what
		<-stop
		b.report(what, "%.0f MB, and %.0f MB of the kernel's", processes, kernel)
	}
}
