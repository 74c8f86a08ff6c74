package daemon

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// shedStartUp unmaps the pages of the executable that have been touched so far. Starting touches
// over 100 MB of libraries that Temporal links and a laptop never calls; what is in use comes
// back from the page cache. It is only an economy, so failures are ignored.
func shedStartUp(executable string) {
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		var mode string
		_, _ = fmt.Sscanf(line, "%x-%x %s", &start, &end, &mode)
		// In a position-independent build, read-only data has been relocated and differs from the file.
		unchanged := mode == "r-xp" || mode == "r--p" && start < 1<<32
		if unchanged && strings.HasSuffix(line, " "+executable+"\n") {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
