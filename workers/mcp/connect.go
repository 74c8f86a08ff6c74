package mcp

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/workers/child"
)

const (
	maxMessageBytes = 32 << 20
	// handshakeVersion is the last that begins with `initialize`. It is tried first, since some
	// servers hang or die on a method that they do not know.
	handshakeVersion = "2025-11-25"
)

func (s *Server) connect(l *link) (*sdk.ClientSession, error) {
	client := sdk.NewClient(&sdk.Implementation{Name: "covey", Version: "1"}, &sdk.ClientOptions{
		ToolListChangedHandler:   func(context.Context, *sdk.ToolListChangedRequest) { l.outdate() },
		PromptListChangedHandler: func(context.Context, *sdk.PromptListChangedRequest) { l.outdate() },
		ProgressNotificationHandler: func(_ context.Context, progress *sdk.ProgressNotificationClientRequest) {
			token, _ := progress.Params.ProgressToken.(string)
			if deadline, running := s.deadlines.Load(token); running {
				deadline.(*time.Timer).Reset(s.timeout(callTimeout))
			}
		},
	})
	client.AddRoots(&sdk.Root{URI: (&url.URL{Scheme: "file", Path: s.place.Config.Project}).String()}) //nolint:staticcheck // servers in use ask for roots
	dial := s.dialRemote
	if s.Settings.Type == config.MCPLocal {
		dial = s.dialLocal
	}
	session, err := dial(l, client, &sdk.ClientSessionOptions{ProtocolVersion: handshakeVersion})
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && (refusal.Code == jsonrpc.CodeMethodNotFound || refusal.Code == sdk.CodeUnsupportedProtocolVersion) {
		return dial(l, client, nil)
	}
	return session, err
}

func (s *Server) dialLocal(l *link, client *sdk.Client, options *sdk.ClientSessionOptions) (*sdk.ClientSession, error) {
	if !s.place.Local {
		return nil, errors.New("a shared server uses only the MCP servers that its admin has set up")
	} else if err := s.place.Config.CheckPinned(); err != nil {
		return nil, err
	}
	env, dir := slices.Clone(s.place.Env), s.Settings.Cwd
	for _, name := range slices.Sorted(maps.Keys(s.Settings.Environment)) {
		env = append(env, name+"="+s.Settings.Environment[name])
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(s.place.Config.Project, dir)
	}
	program, err := child.Start(s.Settings.Command, dir, env)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(l.alive, program.Stop)
	output := onlyMessages(program.Stdout)
	session, err := client.Connect(l.alive, &sdk.IOTransport{Reader: output, Writer: program.Stdin, MaxLineLength: maxMessageBytes}, options)
	if _, answered := errors.AsType[*jsonrpc.Error](err); err != nil && l.alive.Err() == nil {
		if output.overrun.Load() { // The program then dies of a broken pipe, which explains nothing.
			err = errTooLong()
		} else if failure := program.Failure(); failure != nil && (!answered || errors.Is(err, sdk.ErrConnectionClosed)) {
			err = failure
		}
		program.Stop()
	}
	return session, err
}

func (s *Server) dialRemote(l *link, client *sdk.Client, options *sdk.ClientSessionOptions) (*sdk.ClientSession, error) {
	if s.place.Transport == nil {
		return nil, errors.New("this Covey server does not connect to MCP servers")
	}
	web := &http.Client{Transport: credentials{s}}
	session, err := client.Connect(l.alive, &sdk.StreamableClientTransport{Endpoint: s.Settings.URL, HTTPClient: web, MaxEventSize: maxMessageBytes}, options)
	if err == nil || errors.Is(err, ErrNeedsLogin) {
		return session, err
	}
	session, older := client.Connect(l.alive, &sdk.SSEClientTransport{Endpoint: s.Settings.URL, HTTPClient: web, MaxEventSize: maxMessageBytes}, options)
	if older == nil || errors.Is(older, ErrNeedsLogin) {
		return session, older
	}
	return nil, cmp.Or(err, older)
}
