package cli

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"golang.org/x/term"
)

const maxSecretBytes = 16 << 10

// readSecret reads a key or a token that is typed at a prompt or piped in.
func (a *app) readSecret(noun, prompt string) (_ string, err error) {
	var typed []byte
	if terminal, interactive := terminalFile(a.stdin); interactive {
		typed, err = a.readHidden(terminal, prompt)
	} else {
		typed, err = io.ReadAll(io.LimitReader(a.stdin, maxSecretBytes+1))
	}
	secret := strings.TrimSpace(strings.TrimPrefix(string(typed), "\ufeff"))
	if err == nil && (secret == "" || len(typed) > maxSecretBytes || strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' })) {
		err = fmt.Errorf("nothing was saved: a %s is one word of ASCII, up to 16 KB", noun)
	}
	return secret, err
}

// readHidden reads a line without echo, and turns echo on again after Ctrl-C too.
func (a *app) readHidden(terminal *os.File, prompt string) ([]byte, error) {
	fd := int(terminal.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, os.Interrupt)
	defer signal.Stop(interrupt)
	fmt.Fprint(a.stderr, prompt)
	defer fmt.Fprintln(a.stderr)

	var line []byte
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = term.ReadPassword(fd)
		done <- err
	}()
	select {
	case err := <-done:
		return line, err
	case <-interrupt:
		_ = term.Restore(fd, state)
		return nil, &exitError{exitCancelled, "cancelled"}
	}
}
