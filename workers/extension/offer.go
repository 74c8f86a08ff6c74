package extension

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/transcript"
	"github.com/covey-dev/covey/workers/foreign"
	"github.com/covey-dev/covey/workers/mcp"
	"github.com/covey-dev/covey/workers/plugin"
	"github.com/covey-dev/covey/workers/tools"
)

const (
	// patience is how long a session's first request waits for servers to start.
	patience = 5 * time.Second
	// A request lists MCP tools up to these limits. The rest are found by searching.
	maxListedTools = 40
	maxListedBytes = 48 << 10

	maxInstructionBytes = 8 << 10
)

// Tool is a custom tool or an MCP server's.
type Tool struct {
	tools.Spec
	// Listed tools are described in every request.
	Listed bool
	// OnThisMachine says that the tool may be able to reach the checkout.
	OnThisMachine bool
	// Server is its MCP server's name, if it has one.
	Server string
	Run    func(context.Context, plugin.Call) (*foreign.Content, error)
}

// Offer is what a session and its subagents are told of. It is fixed at their first request, so
// that each request extends the last; what comes later is found by searching.
type Offer struct {
	Tools []Tool
	// Instructions are the servers' own, by the server's name.
	Instructions []config.Instruction
	// Problems are for the user.
	Problems []string
}

type offering struct {
	ready chan struct{}
	offer Offer
}

// Offer returns a root session's offer. Its error is ctx's.
func (s *Set) Offer(ctx context.Context, root string) (*Offer, error) {
	o := &offering{ready: make(chan struct{})}
	if earlier, known, _ := s.offers.PeekOrAdd(root, o); known {
		o = earlier
		s.offers.Get(root) // it is now the last to go
	} else {
		go func() {
			defer close(o.ready)
			s.gather(context.WithoutCancel(ctx), &o.offer)
		}()
	}
	select {
	case <-o.ready:
		return &o.offer, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *Set) gather(ctx context.Context, offer *Offer) {
	var reports []Report
	var asking sync.WaitGroup
	asking.Go(func() { reports = s.Survey(ctx, patience) })
	s.Plugins.Retry()
	manifest, _ := s.Plugins.Load(ctx) // ctx never ends
	asking.Wait()

	offer.Problems = slices.Clone(manifest.Problems)
	for _, spec := range manifest.Tools {
		offer.Tools = append(offer.Tools, Tool{Spec: spec, Listed: true, OnThisMachine: true, Run: s.Plugins.Call})
	}
	count, size := 0, 0
	for _, report := range reports {
		if report.Starting() {
			offer.Problems = append(offer.Problems, fmt.Sprintf("The MCP server %s is still starting, so the model has to search for its tools", report.Name))
			continue
		} else if report.Err != nil {
			offer.Problems = append(offer.Problems, fmt.Sprintf("The MCP server %s is unavailable: %v", report.Name, report.Err))
			continue
		}
		if text := strings.TrimSpace(report.Catalog.Instructions); text != "" {
			offer.Instructions = append(offer.Instructions, config.Instruction{Source: report.Name, Text: transcript.Clip(text, maxInstructionBytes)})
		}
		own, bytes := report.Tools(), 0
		for _, tool := range own {
			bytes += len(tool.Description) + len(tool.Schema)
		}
		if count+len(own) <= maxListedTools && size+bytes <= maxListedBytes {
			count, size = count+len(own), size+bytes
			for i := range own {
				own[i].Listed = true
			}
		}
		offer.Tools = append(offer.Tools, own...)
	}
}

// Report is how a server is doing. It has a catalog or an error.
type Report struct {
	*mcp.Server
	Catalog *mcp.Catalog
	Err     error
}

// Starting reports whether the server was not waited for to the end.
func (r Report) Starting() bool { return r.Err == context.DeadlineExceeded } //nolint:errorlint // a server's own time-out wraps it

// Tools are the server's tools as they are now.
func (r Report) Tools() (own []Tool) {
	if r.Catalog == nil {
		return nil
	}
	for _, tool := range r.Catalog.Tools {
		own = append(own, Tool{
			Spec: tool.Spec, Server: r.Name, OnThisMachine: r.OnThisMachine(),
			Run: func(ctx context.Context, call plugin.Call) (*foreign.Content, error) {
				return r.Call(ctx, tool, call.Arguments)
			},
		})
	}
	return own
}

// Forever, as a survey's wait, leaves each server its own time limit.
const Forever = 24 * time.Hour

// Survey starts every server, and waits for them side by side. Short of Forever, it does not wait
// for one that failed the last time.
func (s *Set) Survey(ctx context.Context, wait time.Duration) []Report {
	reports := make([]Report, len(s.Servers))
	var asking sync.WaitGroup
	for i, server := range s.Servers {
		asking.Go(func() {
			wait := wait
			if !server.Start() && wait < Forever {
				wait = min(wait, 200*time.Millisecond)
			}
			ctx, cancel := context.WithTimeout(ctx, wait)
			defer cancel()
			reports[i].Server = server
			reports[i].Catalog, reports[i].Err = server.Catalog(ctx)
		})
	}
	asking.Wait()
	return reports
}

// ErrUnknownTool is Find's error for a name that no server has.
var ErrUnknownTool = errors.New("no MCP server has a tool of this name")

// Find returns an MCP tool as its server has it now. It waits only for servers that the name fits.
func (s *Set) Find(ctx context.Context, name string) (Tool, error) {
	failure := ErrUnknownTool
	for _, server := range s.Servers {
		if !strings.HasPrefix(name, server.Prefix()) {
			continue
		}
		catalog, err := server.Catalog(ctx)
		if err != nil {
			failure = fmt.Errorf("the MCP server %s is unavailable: %w", server.Name, err)
		}
		for _, tool := range (Report{Server: server, Catalog: catalog}).Tools() {
			if tool.Name == name {
				return tool, nil
			}
		}
	}
	return Tool{}, failure
}
