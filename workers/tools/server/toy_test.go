package server

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
)

// toyServer is a language server for which each line with "bad" is an error. A text with "crash"
// ends it, and one with "stall N" holds it up until a file of that name exists.
func toyServer(mood string) {
	fmt.Println("a banner that is no part of the protocol")
	send := func(m args) {
		body, _ := json.Marshal(m)
		fmt.Printf("Content-Length: %d\r\n\r\n%s", len(body), body)
	}
	for in, length := bufio.NewReader(os.Stdin), 0; mood != "broken"; {
		if _, err := fmt.Fscanf(in, "Content-Length: %d\r\n\r\n", &length); err != nil {
			return
		}
		var m struct {
			ID     *int
			Params struct {
				TextDocument struct {
					URI, Text string
					Version   int
				}
				ContentChanges []struct{ Text string }
			}
		}
		body := make([]byte, length)
		_, _ = io.ReadFull(in, body)
		_ = json.Unmarshal(body, &m)
		text, found := m.Params.TextDocument.Text, []args{}
		for _, change := range m.Params.ContentChanges {
			text = change.Text
		}
		if m.ID != nil {
			send(args{"id": m.ID, "result": args{"capabilities": args{}}})
		} else if strings.Contains(text, "crash") {
			break
		}
		key := regexp.MustCompile(`stall \d+`).FindString(text)
		for _, err := os.Stat(key); err != nil && key != ""; _, err = os.Stat(key) {
			time.Sleep(10 * time.Millisecond)
		}
		for i, line := range strings.Split(text, "\n") {
			if severity := map[bool]int{true: 1, false: 2}[strings.Contains(line, "bad")]; line != "" {
				found = append(found, args{"range": args{"start": args{"line": i}}, "severity": severity, "message": "saw " + line})
			}
		}
		if document := m.Params.TextDocument; text != "" {
			send(args{"method": "textDocument/publishDiagnostics", "params": args{"uri": document.URI, "version": document.Version, "diagnostics": found}})
		}
	}
	fmt.Fprintln(os.Stderr, "out of marbles")
	os.Exit(3)
}

func withToy(t *testing.T, mood string, files map[string]string) *worker {
	w := newWorker(t, files)
	program, err := os.Executable()
	w.must(err)
	w.languages = fmt.Sprintf(`{"lsp":{"toy":{"command":[%q],"extensions":[".toy"],"env":{"TOY_SERVER":%q},"timeout":50000}}}`, program, mood)
	return w
}

func (w *worker) awaitServersEnd() {
	w.Helper()
	for name, ended := range w.servers {
		select {
		case <-ended:
		case <-time.After(time.Minute):
			w.Fatalf("%s still runs", name)
		}
	}
}

func TestOnlyErrorsAreReportedAndAtMostTwentyOfAFile(t *testing.T) {
	w := withToy(t, "well", map[string]string{"a.toy": "bad one\n"})
	w.lacks(w.edit("a.toy", "bad one", "mild\nbad one\nbad two", "ERROR [3:1] saw bad two"), "mild", "bad one")
	if got := w.edit("a.toy", "mild", strings.Repeat("bad\n", 25), "and 5 more"); strings.Count(got, "ERROR") != 20 {
		t.Errorf("got %q", got)
	}
}

func TestASlowServersErrorsComeWithALaterEdit(t *testing.T) {
	w := withToy(t, "well", map[string]string{"a.toy": "x\n"})
	w.languages = strings.Replace(w.languages, "50000", "400", 1)
	w.edit("a.toy", "x", "bad stall 0", "Edited", "toy is still working")
	w.holds("a.toy", "bad stall 0\n")
	// The server is never let past the newest text, so it stays a step behind.
	for i := range 100 {
		w.put(fmt.Sprint("stall ", i), "")
		got := w.edit("a.toy", fmt.Sprint("stall ", i), fmt.Sprint("stall ", i+1), "still working")
		if strings.Contains(got, "earlier edits caused") && strings.Contains(got, "saw bad stall") {
			return
		}
	}
	t.Fatal("the error never came")
}

func TestAServerComesBackAfterACrashOrARest(t *testing.T) {
	w := withToy(t, "well", map[string]string{"a.toy": "x\n"})
	w.pool.Idle = 500 * time.Millisecond
	w.edit("a.toy", "x", "crash", "Edited", "toy stopped", "out of marbles")
	w.awaitServersEnd()
	w.ok("bash", args{"command": "echo x > a.toy"})
	w.edit("a.toy", "x", "bad one", "saw bad one")
	w.awaitServersEnd()
	w.lacks(w.edit("a.toy", "one", "one\nbad two", "saw bad two"), "bad one")
}

func TestAServerThatKeepsCrashingIsLeftAlone(t *testing.T) {
	w := withToy(t, "broken", nil)
	w.put("launch", "#!/bin/sh\necho >> launches\nexec \"$@\"\n")
	w.must(os.Chmod(w.path("launch"), 0o755))
	w.languages = strings.Replace(w.languages, `"command":[`, `"command":["./launch",`, 1)
	for i := range 5 {
		w.ok("write", args{"filePath": "a.toy", "content": fmt.Sprint(i)}, "toy stopped (exit status 3 out of marbles)")
		w.awaitServersEnd()
	}
	w.holds("launches", "\n\n\n")
}
