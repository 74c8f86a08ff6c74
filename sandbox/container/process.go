package container

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/covey-dev/covey/sandbox"
	"github.com/covey-dev/covey/sandbox/enter"
	"github.com/covey-dev/covey/sandbox/layout"
)

// Box is a running container that waits for its mission.
type Box struct {
	streams *yamux.Session
	remove  func() (complaint string, err error)
}

// NewBox takes over the connection to a container's relay. Remove is called once, and returns when
// the container's processes are gone, with the first line of what it said on standard error.
func NewBox(conn io.ReadWriteCloser, remove func() (complaint string, err error)) *Box {
	settings := enter.Streams()
	settings.StreamCloseTimeout = time.Minute  // The host has finished with a stream that it closes.
	streams, _ := yamux.Client(conn, settings) // Only wrong settings fail.
	return &Box{streams, remove}
}

// Alive reports whether the container is still connected.
func (b *Box) Alive() bool { return !b.streams.IsClosed() }

// Close ends a container that was given no mission.
func (b *Box) Close() error {
	b.streams.Close()
	_, err := b.remove()
	return err
}

// Run makes the box the planned sandbox. Lent lists the host's folders that are mounted under Loans.
func (p *Plan) Run(box *Box, lent []string) (sandbox.Process, error) {
	for _, folder := range lent {
		p.Mission.Plan.Lent = append(p.Mission.Plan.Lent, Loans+folder)
	}
	s := &process{Layout: p.files, streams: box.streams, ready: make(chan struct{}), done: make(chan struct{})}
	life, end := context.WithCancel(context.Background())
	if p.Proxy != nil {
		go p.Proxy.Serve(life, box.streams)
	}
	go func() {
		refusal := s.brief(p.Mission)
		box.streams.Close()
		complaint, err := box.remove()
		end()
		p.files.Tidy()
		s.failure, s.left = fmt.Errorf("the sandbox ended: %s", cmp.Or(refusal, complaint, "its container stopped")), err
		close(s.done)
	}()
	if err := p.files.WatchGit(life, func() { box.streams.Close() }); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

type process struct {
	*layout.Layout
	streams     *yamux.Session
	ready, done chan struct{}
	// These are set before done is closed. Left says that the container may not be gone.
	failure, left error
}

// brief sends the mission, and returns why it was refused, or else "" when the connection has ended.
func (s *process) brief(mission enter.Mission) (refusal string) {
	control, err := s.streams.Open()
	if err != nil || gob.NewEncoder(control).Encode(mission) != nil || gob.NewDecoder(control).Decode(&refusal) != nil || refusal != "" {
		return refusal
	}
	close(s.ready)
	<-s.streams.CloseChan()
	return ""
}

func (s *process) Dial(ctx context.Context) (net.Conn, error) {
	select {
	case <-s.ready:
	case <-s.done:
		return nil, s.failure
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	stream, err := s.streams.Open()
	if err != nil {
		return nil, fmt.Errorf("the sandbox ended: %w", err)
	}
	return stream, nil
}

func (s *process) Done() <-chan struct{} { return s.done }

func (s *process) Stop() error {
	s.streams.Close()
	<-s.done
	return s.left
}
