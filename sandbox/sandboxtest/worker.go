package sandboxtest

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/covey-dev/covey/sandbox/enter"
)

// Main is the TestMain of a back end's tests. It lets the test binary stand in for covey-worker, for
// a daemon, and for the program that scripts know as $PROBE.
func Main(m *testing.M, subject Subject) {
	var err error
	switch {
	case os.Getenv(enter.RoleVariable) != "":
		err = serve()
	case len(os.Args) == 3 && acts[os.Args[1]] != nil:
		err = acts[os.Args[1]](os.Args[2])
	case len(os.Args) == 3 && os.Args[1] == "daemon":
		err = daemon(subject, os.Args[2])
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type reply struct {
	Output string
	OK     bool
}

// serve runs one shell script for each connection, as the real worker runs a command.
func serve() error {
	setup, err := enter.Worker()
	if err != nil {
		return err
	}
	for {
		conn, err := setup.Listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			var script string
			if gob.NewDecoder(conn).Decode(&script) != nil {
				return
			}
			cmd := exec.Command("/bin/sh", "-ec", script)
			cmd.Dir, cmd.WaitDelay = setup.Remap(setup.Directory), 100*time.Millisecond
			cmd.Env = append([]string{"SPILL=" + setup.Spill, fmt.Sprint("MAX_OUTPUT=", setup.MaxOutputBytes)}, setup.Env...)
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			out, err := cmd.CombinedOutput()
			_ = gob.NewEncoder(conn).Encode(reply{string(out), err == nil || errors.Is(err, exec.ErrWaitDelay)})
		}()
	}
}

// acts are what a shell cannot do by itself.
var acts = map[string]func(string) error{
	"dial-unix": func(address string) error { _, err := net.Dial("unix", address); return err },
	"dial-tcp":  func(address string) error { _, err := net.Dial("tcp", address); return err },
	"listen":    func(address string) error { _, err := net.Listen("tcp", address); return err },
	"get": func(url string) error {
		response, err := http.Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		fmt.Print(response.StatusCode, " ")
		_, err = io.Copy(os.Stdout, response.Body)
		return err
	},
	"fill-mb": func(text string) error {
		var size int
		_, err := fmt.Sscan(text, &size)
		block := make([]byte, size<<20)
		for i := 0; i < len(block); i += 4096 {
			block[i] = 1
		}
		time.Sleep(patience)
		fmt.Println(block[0])
		return err
	},
}
