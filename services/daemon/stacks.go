package daemon

import (
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"
)

// listGoroutinesOnSignal makes SIGUSR1 write every goroutine's stack to the daemon's log.
func listGoroutinesOnSignal() {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	go func() {
		for range asked {
			_ = pprof.Lookup("goroutine").WriteTo(os.Stderr, 1) // there is nowhere else to report to
		}
	}()
}
