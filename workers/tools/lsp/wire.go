package lsp

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	maxMessageBytes = 64 << 20
	// writeTime is how long a server may leave its input unread before it counts as dead.
	writeTime = time.Minute
)

var errStopped = errors.New("it has stopped")

// message is a JSON-RPC request, notification or response.
type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  *struct {
		Message string `json:"message"`
	} `json:"error"`
}

type object = map[string]any

// conn speaks JSON-RPC with a server.
type conn struct {
	// closed is closed once nothing more will be read.
	closed chan struct{}

	writing sync.Mutex
	out     *os.File

	mu      sync.Mutex
	lastID  int
	waiting map[string]chan *message
}

// listen passes the server's requests and notifications to handle, in order, until in ends. What
// handle returns answers a request.
func (c *conn) listen(in io.Reader, handle func(method string, params json.RawMessage) any) {
	defer close(c.closed)
	reader := bufio.NewReader(in)
	for {
		m, err := readMessage(reader)
		switch {
		case err != nil:
			return
		case m.Method == "":
			c.mu.Lock()
			if reply := c.waiting[string(m.ID)]; reply != nil {
				delete(c.waiting, string(m.ID))
				reply <- m
			}
			c.mu.Unlock()
		case m.ID == nil:
			handle(m.Method, m.Params)
		default:
			// Apart, or a server that writes before it reads would wait for us as we wait for it.
			go c.send(object{"id": m.ID, "result": handle(m.Method, m.Params)})
		}
	}
}

func readMessage(reader *bufio.Reader) (*message, error) {
	length := -1
	for {
		line, err := reader.ReadSlice('\n')
		if err != nil {
			return nil, err
		}
		// Whatever else a server prints before its headers is passed over.
		name, value, _ := strings.Cut(strings.TrimSpace(string(line)), ":")
		if strings.EqualFold(name, "Content-Length") {
			if length, err = strconv.Atoi(strings.TrimSpace(value)); err != nil || length < 0 || length > maxMessageBytes {
				return nil, fmt.Errorf("a message of length %q", value)
			}
		} else if name == "" && length >= 0 {
			break
		}
	}
	body, m := make([]byte, length), &message{}
	if _, err := io.ReadFull(reader, body); err != nil {
		return nil, err
	}
	return m, json.Unmarshal(body, m)
}

// send closes the server's input if it cannot write, which ends the server.
func (c *conn) send(m object) {
	m["jsonrpc"] = "2.0"
	body, _ := json.Marshal(m) // It holds only plain values.
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.out.SetWriteDeadline(time.Now().Add(writeTime)) // Pipes have deadlines.
	if _, err := fmt.Fprintf(c.out, "Content-Length: %d\r\n\r\n%s", len(body), body); err != nil {
		c.out.Close()
	}
}

func (c *conn) notify(method string, params any) { c.send(object{"method": method, "params": params}) }

// call sends a request, and decodes its result.
func (c *conn) call(ctx context.Context, method string, params, result any) error {
	reply := make(chan *message, 1)
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.waiting[strconv.Itoa(id)] = reply
	c.mu.Unlock()
	c.send(object{"id": id, "method": method, "params": params})
	select {
	case m := <-reply:
		if m.Error != nil {
			return errors.New(m.Error.Message)
		} else if m.Result == nil {
			return nil
		}
		return json.Unmarshal(m.Result, result)
	case <-c.closed:
		return errStopped
	case <-ctx.Done():
		c.mu.Lock()
		delete(c.waiting, strconv.Itoa(id))
		c.mu.Unlock()
		c.notify("$/cancelRequest", object{"id": id})
		return ctx.Err()
	}
}
