package acp

import (
	"bytes"
	"fmt"
	"io"
	"sync/atomic"
)

// maxMessageBytes is the SDK's limit, at which it hangs up without saying why.
const maxMessageBytes = 10 << 20

// lineMeter measures the line that is being read.
type lineMeter struct {
	io.Reader
	length atomic.Int64
}

func (m *lineMeter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	end := bytes.LastIndexByte(p[:n], '\n')
	if end >= 0 {
		m.length.Store(0)
	}
	m.length.Add(int64(n - end - 1))
	return n, err
}

func (m *lineMeter) overrun() error {
	if m.length.Load() >= maxMessageBytes {
		return fmt.Errorf("a message from the editor is over the limit of %d MiB", maxMessageBytes>>20)
	}
	return nil
}
