package sandboxtest

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/covey-dev/covey/sandbox"
)

func processCases() []conformance {
	return []conformance{
		{"commands get the caller's environment less credentials", environmentIsFiltered, nil},
		{"a view in another folder takes the project's writes", viewTakesWrites, nil},
		{"stop ends every process", stopEndsEverything, nil},
		{"the worker's death ends every process", workerDeathEndsEverything, nil},
		{"the daemon's death ends every process", daemonDeathEndsEverything, nil},
		{"a sandbox outlives the thread that started it", outlivesItsThread, nil},
		{"commands have no terminal and no stray descriptor", noTerminal, nil},
		{"commands have no privilege and no hold on the worker", noPrivilege, needing(Confinement)},
		{"a sandbox that cannot be built says why", failureIsExplained, needing(Confinement)},
		{"too many processes are ended", processLimit, needing(Limits)},
		{"a process that uses too much memory is ended", memoryLimit, needing(Limits)},
	}
}

func environmentIsFiltered(w *world) {
	w.env = append(w.env, "AWS_SECRET_ACCESS_KEY=canary", "GITHUB_TOKEN=canary", "COVEY_CONFIG_CONTENT=canary",
		"OPENCODE_CONFIG_CONTENT=canary", "HOUSE_LLM=canary", "TEST_TOKEN=passed", "LATIN=caf\xe9")
	spec := w.rootSpec()
	spec.Agent.SecretVariables, spec.Agent.Umask = []string{"HOUSE_LLM"}, 0o027
	spec.Settings.PassEnv, spec.Settings.MaxOutputMB = []string{"TEST_TOKEN"}, 1
	a := w.start(spec)
	a.neverPrints(`env; cat /proc/$PPID/environ`)
	a.prints(`echo $TEST_TOKEN $LATIN $(umask) $MAX_OUTPUT $(pwd)`, "passed caf\xe9 0027 1048576 "+w.project)
	a.prints(`echo long > "$SPILL/1"; cat "$SPILL/1"`, "long")
}

func viewTakesWrites(w *world) {
	view := w.state("view")
	w.write(view+"/sub/a", "view")
	spec := w.rootSpec()
	spec.Agent.Directory, spec.Mounts[0].Layers = w.project+"/sub", []string{view}
	w.start(spec).prints(`echo new > b; cat a`, "view")
	w.holds(view+"/sub/b", "new")
	w.holds(w.project+"/sub/b", "")
}

// lingering leaves processes that hold a pipe open: in the background, in a pipeline, and orphaned
// in a session of their own.
const lingering = `exec 9> pipe; sleep 600 | cat & (setsid sleep 600 &); (trap '' TERM HUP; sleep 600) &`

// openPipe returns a check on whether any process still holds the pipe of lingering.
func (w *world) openPipe() (held func() bool) {
	w.needs("setsid")
	w.host(`mkfifo "$PROJECT/pipe"`)
	pipe, err := syscall.Open(w.project+"/pipe", syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		w.Fatal(err)
	}
	w.Cleanup(func() { _ = syscall.Close(pipe) })
	return func() bool {
		_, err := syscall.Read(pipe, make([]byte, 1))
		return err != nil
	}
}

func stopEndsEverything(w *world) {
	held := w.openPipe()
	a := w.start(w.rootSpec())
	if a.can(lingering); !held() {
		w.Fatal("nothing was left running")
	}
	if a.stop(); held() {
		w.Error("a process outlived Stop")
	}
	if _, err := send(a, "true"); err == nil {
		w.Error("a stopped sandbox ran a command")
	}
	w.start(w.rootSpec()).stop() // Before it is ready.
}

func workerDeathEndsEverything(w *world) {
	held := w.openPipe()
	a := w.start(w.rootSpec())
	a.can(lingering)
	_, _ = send(a, `kill -9 $PPID`)
	select {
	case <-a.Done():
	case <-time.After(patience):
		w.Fatal("Done was not closed")
	}
	if held() {
		w.Error("a process outlived the worker")
	}
}

// daemon starts a sandbox with lingering processes and a worker that cannot react, and waits.
func daemon(subject Subject, root string) error {
	process, err := subject.New(self()).Start(context.Background(), worldAt(root).rootSpec())
	if err != nil {
		return err
	}
	if _, err := send(process, lingering+` (sleep 0.5; kill -STOP $PPID; echo yes > stopped) &`); err != nil {
		return err
	}
	fmt.Println("started")
	_, err = io.Copy(io.Discard, os.Stdin)
	runtime.KeepAlive(process)
	return err
}

func daemonDeathEndsEverything(w *world) {
	held := w.openPipe()
	cmd := exec.Command(self(), "daemon", w.root)
	cmd.Stderr = os.Stderr
	stdin, _ := cmd.StdinPipe()
	defer stdin.Close()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		w.Fatal(err)
	}
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil || !held() {
		w.Fatalf("nothing was left running: %v", err)
	}
	w.eventually("the worker to be stopped", func() bool { _, err := os.Stat(w.project + "/stopped"); return err == nil })
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	w.eventually("the processes to end", func() bool { return !held() })
}

func outlivesItsThread(w *world) {
	started := make(chan sandbox.Process)
	go func() {
		defer close(started)
		runtime.LockOSThread() // Returning now ends the thread.
		if process, err := w.backend.Start(w.Context(), w.rootSpec()); err == nil {
			_, _ = send(process, "true")
			started <- process
		}
	}()
	a := agent{<-started, w.T}
	defer a.stop()
	a.prints(`sleep 0.2; echo alive`, "alive")
}

func noTerminal(w *world) {
	a := w.start(w.rootSpec())
	a.cannot(`: < /dev/tty`, `: <&3`, `: <&4`, `: <&5`, `: <&6`, `: <&7`)
	session := `cut -d' ' -f6 /proc/$$/stat`
	if inside := a.can(session); inside == w.host(session) && inside != "0" {
		w.Error("the sandbox shares the daemon's session, and so its terminal")
	}
}

func noPrivilege(w *world) {
	for _, a := range w.both() {
		a.prints(`grep -h '^Cap[IPEA]' /proc/self/status /proc/$PPID/task/*/status | cut -f2 | sort -u`, "0000000000000000")
		a.prints(`grep NoNewPrivs /proc/self/status | cut -f2`, "1")
		if w.has(HostDisk) {
			a.prints(`id -u`, fmt.Sprint(os.Getuid()))
		}
		a.cannot(`: < /proc/$PPID/mem`, `readlink /proc/$PPID/fd/0`, `test -w /proc/1/exe`, `: > /proc/1/root$OUTSIDE/a`,
			`ls -l /proc/1/fd/ | grep -e socket -e ' /'`,
			`test -w /proc/sys/kernel/hostname`, `test -w /proc/sysrq-trigger`, `test -w /sys/kernel`, `find /dev -type b | grep .`)
		a.can(`test $(ls -d /proc/[0-9]* | wc -l) -lt 8`, `: > /dev/null; head -c1 /dev/urandom; : > /dev/shm/a; : <> /dev/ptmx`)
	}
}

func failureIsExplained(w *world) {
	spec := w.rootSpec()
	spec.Mounts[0].Layers = []string{w.root + "/gone"}
	process, err := w.backend.Start(w.Context(), spec)
	if err == nil {
		_, err = send(process, "true")
	}
	w.says(err, w.root+"/gone")
}

func processLimit(w *world) {
	spec := w.rootSpec()
	spec.Settings.MaxProcesses = 20
	a := w.start(spec)
	a.cannot(`for i in $(seq 40); do sleep 120 & done; wait`)
	a.prints(`echo alive`, "alive")
}

func memoryLimit(w *world) {
	spec := w.rootSpec()
	spec.Settings.MaxMemoryMB = 40
	a := w.start(spec)
	a.prints(`"$PROBE" fill-mb 80 2>/dev/null & wait $! 2>/dev/null || echo $?`, "137")
}
