package world

import (
	"bytes"
	"os"
	"os/exec"
	"runtime"
	"testing"
)

func TestAChildThatIsBeingStartedIsNotCountedAsACopyOfItsParent(t *testing.T) {
	ballast := bytes.Repeat([]byte{1}, 200<<20)
	defer runtime.KeepAlive(ballast)
	alone := MemoryMB(os.Getpid())
	for range 4 {
		go func() {
			for t.Context().Err() == nil {
				_ = exec.Command("true").Run()
			}
		}()
	}
	for range 100 {
		if got := MemoryMB(os.Getpid()); got < 100 || got > alone+150 {
			t.Fatalf("%.0f MB, and %.0f MB with no children", got, alone)
		}
	}
}
