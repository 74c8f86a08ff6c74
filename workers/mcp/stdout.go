package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
)

// messages reads a server's output less the lines that are not JSON objects: many print a banner.
type messages struct {
	io.Closer
	lines   *bufio.Scanner
	pending []byte
}

func onlyMessages(output io.ReadCloser) io.ReadCloser {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxMessageBytes)
	return &messages{Closer: output, lines: lines}
}

func (m *messages) Read(p []byte) (int, error) {
	for len(m.pending) == 0 {
		if !m.lines.Scan() {
			if err := m.lines.Err(); err != nil {
				return 0, err
			}
			return 0, io.EOF
		}
		if line := bytes.TrimSpace(m.lines.Bytes()); bytes.Contains(line, []byte(`"jsonrpc"`)) && json.Valid(line) {
			m.pending = append(bytes.Clone(line), '\n')
		}
	}
	n := copy(p, m.pending)
	m.pending = m.pending[n:]
	return n, nil
}
