package server

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
)

func shell(command string) args { return args{"command": command} }

// family starts processes that leave the group, the environment and their parent, and one that
// ignores SIGTERM. Each adds its id to the file pids.
const family = `keep='echo $$ >> pids; exec sleep 600'
(setsid env -i PATH="$PATH" sh -c "$keep" >/dev/null 2>&1 &)
sh -c "trap '' TERM; $keep" &
sh -c "$keep" | cat &
until [ "$(cat pids 2>/dev/null | wc -l)" = 3 ]; do sleep 0.01; done
echo partial; wait`

func needLinux(t *testing.T) {
	if _, err := exec.LookPath("setsid"); err != nil || runtime.GOOS != "linux" {
		t.Skip("this needs Linux and setsid")
	}
}

func (w *worker) living() (count int) {
	pids, err := os.ReadFile(w.path("pids"))
	w.must(err)
	for pid := range strings.FieldsSeq(string(pids)) {
		if status, err := os.ReadFile("/proc/" + pid + "/status"); err == nil && !strings.Contains(string(status), "State:\tZ") {
			count++
		}
	}
	return count
}

func eventually(t *testing.T, what string, holds func() bool) {
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came true that " + what)
		}
	}
}

func TestTheModelLearnsHowACommandEnded(t *testing.T) {
	w := newWorker(t, map[string]string{"d/a": ""}, "STAGE=first")
	w.gives("bash", args{"command": `echo $STAGE; ls >&2; printf 'caf\351'`, "workdir": "d"}, "first\na\ncaf\ufffd")
	w.gives("bash", shell("true"), "(no output)")
	if result := w.fails("bash", shell("echo a; exit 43"), "a\n[exit status 43]"); result.GetExitCode() != 43 || result.Waited {
		t.Errorf("got %v", result)
	}
	w.fails("bash", shell("kill -9 $$"), "exit status 137", "limit on memory")
	w.fails("bash", args{"command": "true", "workdir": "d/a"}, "not a directory")
	w.fails("bash", shell(strings.Repeat("x", 3<<20)), "too long")
}

func TestCommandsHaveNoInputAndNoTerminal(t *testing.T) {
	needLinux(t)
	w := newWorker(t, nil, "EDITOR=sleep 600;")
	w.gives("bash", shell(`cat; read -r _ _ _ _ _ session terminal _ </proc/$$/stat; echo $((session == $$)) $terminal`), "1 0\n")
	w.fails("bash", shell("read x </dev/tty"))
	w.fails("bash", shell("git init -q && git -c user.name=a -c user.email=a@b.test commit --allow-empty"), "empty commit message")
}

func TestAChildNeitherHoldsTheCallNorOutlivesTheWorker(t *testing.T) {
	needLinux(t)
	folder := t.TempDir()
	outer := &worker{T: t, root: folder}
	t.Run("worker", func(t *testing.T) {
		w := newWorker(t, nil)
		for _, child := range []string{"sleep 600", "setsid sleep 600", "while echo more; do sleep 0.01; done"} {
			w.ok("bash", args{"command": child + " & echo $! >> pids; echo ok", "workdir": folder}, "ok\n")
		}
		w.fails("bash", args{"command": "sleep 600", "timeout": 100}, "timed out")
		if got := outer.living(); got != 3 {
			t.Errorf("%d of 3 children are still running", got)
		}
	})
	if got := outer.living(); got != 0 {
		t.Errorf("%d children outlived the worker", got)
	}
}

func TestATimeOutEndsEveryProcess(t *testing.T) {
	needLinux(t)
	w := newWorker(t, nil)
	// The time-out must outlast the start of the family, however busy the machine is.
	for timeout := 500; ; timeout *= 4 {
		w.put("pids", "")
		result := w.fails("bash", args{"command": family, "timeout": timeout}, "timed out after")
		if w.living() > 0 || result.Waited {
			t.Fatalf("%d are left after %v", w.living(), result)
		}
		if strings.Contains(result.Output, "partial") {
			return
		}
	}
}

func TestACancelEndsEveryProcess(t *testing.T) {
	needLinux(t)
	w := newWorker(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	w.live = func(text string) {
		if text != "partial\n" || w.living() != 3 {
			t.Errorf("live output was %q, with %d processes", text, w.living())
		}
		cancel()
	}
	if _, err := w.plan(ctx, "bash", shell(family)); err == nil {
		t.Error("the call went on")
	}
	eventually(t, "the processes are gone", func() bool { return w.living() == 0 })
}

var spillPath = regexp.MustCompile(`/\S+\.txt`)

func TestLongOutputKeepsBothEndsAndCanBeRead(t *testing.T) {
	w := newWorker(t, nil)
	for count, last := range map[string]string{"2001": "\n2001\n", "100000": "\n100000\n"} {
		output := w.ok("bash", shell("seq "+count), "1\n2\n", "\n1000\n[... cut: the output has "+count+" lines", last).Output
		w.ok("read", args{"filePath": spillPath.FindString(output), "offset": 1001}, "1001: 1001\n", count)
	}
	if output := w.ok("bash", shell("seq 2000")).Output; strings.Contains(output, "cut") {
		t.Error("output within the limits was cut")
	}
}

func TestAFloodStaysBounded(t *testing.T) {
	w := newWorker(t, nil)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	foreground := w.ok("bash", shell("echo first; yes é | head -c 300000000; echo last"), "first\né", "é\nlast\n", "Only the first 1048576 bytes").Output
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 100<<20 {
		t.Errorf("it allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
	id := w.startJob("yes | head -c 5000000; touch flooded; yes")
	eventually(t, "the job flooded", func() bool { _, err := os.Stat(w.path("flooded")); return err == nil })
	background := w.ok("bash_job", args{"id": id, "stop": true}, "Only the first 1048576 bytes", "[stopped]").Output
	for _, output := range []string{foreground, background} {
		if info, err := os.Stat(spillPath.FindString(output)); err != nil || info.Size() != spillBytes {
			t.Errorf("the spill file is %v, %v", info, err)
		}
	}
	for range 5 {
		w.ok("bash", shell("yes | head -c 2000000"))
	}
	if _, err := os.Stat(spillPath.FindString(foreground)); err == nil {
		t.Error("old spill files are never removed")
	}
}

func (w *worker) startJob(command string) string {
	return strings.Fields(w.ok("bash", args{"command": command, "background": true}, "Started job-").Output)[1]
}

func TestABackgroundJobCanBeReadAwaitedAndStopped(t *testing.T) {
	needLinux(t)
	w := newWorker(t, nil)
	id := w.startJob("echo one; until [ -e go ]; do sleep 0.01; done; echo two; exit 3")
	eventually(t, "the job printed", func() bool {
		result := w.ok("bash_job", args{"id": id, "wait": 10}, "[still running]")
		return result.Waited && strings.HasPrefix(result.Output, "one\n")
	})
	w.put("go", "")
	if got := w.fails("bash_job", args{"id": id, "wait": 60000}).Output; got != "two\n[exit status 3]" {
		t.Errorf("got %q", got)
	}
	if w.fails("bash_job", args{"id": id}, "(no new output)").Waited {
		t.Error("reading an ended job again counts as waiting")
	}
	id = w.startJob(family)
	eventually(t, "the family started", func() bool { return strings.Contains(w.ok("bash_job", args{"id": id}).Output, "partial") })
	if w.ok("bash_job", args{"id": id, "stop": true}, "[stopped]"); w.living() != 0 {
		t.Error("some of the job lives on")
	}
	w.fails("bash_job", args{"id": "other"}, "no job", id)
}

func TestASleepCountsAsWaiting(t *testing.T) {
	if !newWorker(t, nil).ok("bash", shell("sleep 1")).Waited {
		t.Error("it does not")
	}
}
