package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
)

// messages reads a server's output less the lines that are not JSON objects: many print a banner.
type messages struct {
	io.Closer
	lines   *bufio.Scanner
	pending []byte
	overrun atomic.Bool
}

func errTooLong() error {
	return fmt.Errorf("a message from the server is over the limit of %d MiB", maxMessageBytes>>20)
}

func onlyMessages(output io.ReadCloser) *messages {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxMessageBytes)
	return &messages{Closer: output, lines: lines}
}

func (m *messages) Read(p []byte) (int, error) {
	for len(m.pending) == 0 {
		if !m.lines.Scan() {
			if m.overrun.Store(errors.Is(m.lines.Err(), bufio.ErrTooLong)); m.overrun.Load() {
				return 0, errTooLong()
			}
			return 0, cmp.Or(m.lines.Err(), io.EOF)
		}
		if line := bytes.TrimSpace(m.lines.Bytes()); bytes.Contains(line, []byte(`"jsonrpc"`)) && json.Valid(line) {
			m.pending = append(bytes.Clone(line), '\n')
		}
	}
	n := copy(p, m.pending)
	m.pending = m.pending[n:]
	return n, nil
}
