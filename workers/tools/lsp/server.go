package lsp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/covey-dev/covey/workers/tools/output"
	"github.com/covey-dev/covey/workers/tools/process"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

// workTime bounds a server's start, and each piece of work that it is given.
const workTime = time.Minute

// server is a running language server.
type server struct {
	spec
	conn
	workspace *workspace.Workspace
	family    *process.Family
	in        *os.File
	// used gets a signal whenever work ends.
	used chan struct{}

	// turn is held by whoever talks to the server, and guards the fields below. The handshake has it first.
	turn     chan struct{}
	offers   map[string]json.RawMessage
	stamps   map[string]stamp
	masked   map[string]bool
	recent   []string // The open files, the last used last.
	baseline bool     // What was wrong before the first edit is known.

	state sync.Mutex // Guards the rest.
	files map[string]*file
	// busy holds the tokens of the work that the server says it is doing.
	busy map[string]bool
	// queued counts the work that waits for its turn.
	queued int
	// news is closed and replaced when diagnostics, busy or queued change.
	news      chan struct{}
	complaint []byte
	// late says that the last edit took it longer than an edit waits.
	late bool
	// asksTSServer is set by the handshake. See pull.
	asksTSServer bool
}

func launch(w *workspace.Workspace, sp spec) (*server, error) {
	theirInput, out, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirInput.Close()
	in, theirOutput, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, out.Close())
	}
	defer theirOutput.Close()
	s := &server{
		spec: sp, workspace: w, in: in, used: make(chan struct{}, 1), turn: make(chan struct{}, 1),
		conn:   conn{out: out, closed: make(chan struct{}), waiting: map[string]chan *message{}},
		masked: map[string]bool{}, files: map[string]*file{}, busy: map[string]bool{}, news: make(chan struct{}),
	}
	cmd := w.Offline(sp.root, sp.Command, sp.Env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = theirInput, theirOutput, (*complaints)(s), time.Second
	if s.family, err = process.Start(cmd); err != nil {
		return nil, errors.Join(err, in.Close(), out.Close())
	}
	s.turn <- struct{}{}
	go s.listen(in, s.handle)
	go s.shakeHands()
	return s, nil
}

// complaints keeps the end of what a server writes to stderr.
type complaints server

func (c *complaints) Write(p []byte) (int, error) {
	c.state.Lock()
	defer c.state.Unlock()
	c.complaint = output.KeepLast(c.complaint, p, 300)
	return len(p), nil
}

func (s *server) folders() []object {
	return []object{{"uri": uriOf(s.root), "name": filepath.Base(s.root)}}
}

func (s *server) shakeHands() {
	defer func() { <-s.turn }()
	ctx, cancel := context.WithTimeout(context.Background(), workTime)
	defer cancel()
	var result struct{ Capabilities map[string]json.RawMessage }
	err := s.call(ctx, "initialize", object{
		"processId": os.Getpid(), "clientInfo": object{"name": "covey"}, "capabilities": json.RawMessage(capabilities),
		"rootUri": uriOf(s.root), "rootPath": s.root, "workspaceFolders": s.folders(), "initializationOptions": s.Initialization,
	}, &result)
	if err != nil {
		if !errors.Is(err, errStopped) {
			fmt.Fprintf((*complaints)(s), "\nstarting it failed: %v", err)
		}
		s.in.Close()
		<-s.closed
		return
	}
	s.offers = result.Capabilities
	s.announce(func() { s.asksTSServer = bytes.Contains(s.offers["executeCommandProvider"], []byte(tsserver)) })
	s.notify("initialized", object{})
	s.notify("workspace/didChangeConfiguration", object{"settings": s.Initialization})
}

func (s *server) provides(capability string) bool {
	offer := string(s.offers[capability])
	return offer != "" && offer != "false" && offer != "null"
}

// handle takes what a server sends of its own accord. It is never allowed to change a file.
func (s *server) handle(method string, raw json.RawMessage) any {
	var params struct {
		URI         string
		Version     *int
		Diagnostics []diagnostic
		Items       []struct{ Section string }
		Token       json.RawMessage
		Value       struct{ Kind string }
	}
	_ = json.Unmarshal(raw, &params) // Other methods have other shapes, and need none of these.
	switch method {
	case "textDocument/publishDiagnostics":
		path := s.workspace.Resolve(pathOf(params.URI))
		s.announce(func() {
			if !s.asksTSServer {
				s.file(path).publish(params.Version, params.Diagnostics)
			}
		})
	case "$/progress":
		s.announce(func() {
			if s.busy[string(params.Token)] = true; params.Value.Kind == "end" {
				delete(s.busy, string(params.Token))
			}
		})
	case "workspace/configuration":
		sections := make([]any, len(params.Items))
		for i, item := range params.Items {
			sections[i] = s.section(item.Section)
		}
		return sections
	case "workspace/workspaceFolders":
		return s.folders()
	case "workspace/applyEdit":
		return object{"applied": false}
	}
	return nil
}

// section finds settings by their dotted name, or gives nil.
func (s *server) section(name string) any {
	var settings any = s.Initialization
	for key := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '.' }) {
		parent, _ := settings.(object)
		settings = parent[key]
	}
	return settings
}

func (s *server) announce(change func()) {
	s.state.Lock()
	defer s.state.Unlock()
	change()
	close(s.news)
	s.news = make(chan struct{})
}

// begin does some work in its turn, whether or not anybody waits for its outcome.
func (s *server) begin(work func(ctx context.Context) error) <-chan error {
	outcome := make(chan error, 1)
	go func() {
		s.announce(func() { s.queued++ })
		s.turn <- struct{}{}
		s.announce(func() { s.queued-- })
		ctx, cancel := context.WithTimeout(context.Background(), workTime)
		err := work(ctx)
		cancel()
		<-s.turn
		select {
		case s.used <- struct{}{}:
		default:
		}
		outcome <- s.explain(err)
	}()
	return outcome
}

// explain names the server in an error. If it has stopped, its last words are the likely cause.
func (s *server) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s gave no answer within a minute", s.id)
	case !errors.Is(err, errStopped):
		return fmt.Errorf("%s: %w", s.id, err)
	}
	<-s.family.Done()
	s.state.Lock()
	defer s.state.Unlock()
	return fmt.Errorf("%s stopped (%s)", s.id, strings.Join(strings.Fields(s.family.State().String()+" "+string(s.complaint)), " "))
}

// await returns when the server should be stopped, and says if that is because it has failed.
func (s *server) await(ctx context.Context, idle time.Duration) (crashed bool) {
	for {
		select {
		case <-s.used:
		case <-time.After(idle):
			if len(s.turn) == 0 {
				return false
			}
		case <-ctx.Done():
			return false
		case <-s.closed:
			return true
		case <-s.family.Done():
			return true
		}
	}
}

// stop ends the server's processes. It holds nothing that is worth a polite shutdown.
func (s *server) stop() {
	s.family.Stop()
	s.in.Close()
	s.out.Close()
}
