// Package tui is Covey's terminal interface. All that it knows of a job comes through the API.
package tui

import (
	"context"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// API is the part of an sdk.Client that the interface uses.
type API interface {
	coveyv1.CoveyServiceClient
	Follow(ctx context.Context, watch *coveyv1.WatchRequest, caller *coveyv1.Caller, handle func(*coveyv1.WatchResponse) bool) error
}

// Options say where the interface runs and how it begins.
type Options struct {
	Env config.Env
	// Dir is the working folder: absolute, with links resolved.
	Dir string
	// Connect is called again for as long as it has failed. The first frame does not wait for it.
	Connect func(context.Context) (API, error)
	// Serving reports whether a server that was stopped runs again. It must not start one.
	Serving func(context.Context) bool
	// Remote says that the server is not this machine's daemon.
	Remote bool
	// Session, if set, is opened.
	Session *coveyv1.Session
	// Prompt, if set, is sent as soon as there is a model.
	Prompt       string
	Agent, Model string
	// Auto approves permission asks.
	Auto bool
}

// Run shows the interface until the user leaves it. It returns the root session that was open, if any.
func Run(ctx context.Context, options Options) (*coveyv1.Session, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := newModel(ctx, options, time.Now)
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithEnvironment(options.Env)).Run()
	return m.root(), err
}

// link connects at first need.
type link struct {
	connect func(context.Context) (API, error)
	mu      sync.Mutex
	api     API
}

func (l *link) get(ctx context.Context) (API, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.api != nil {
		return l.api, nil
	}
	api, err := l.connect(ctx)
	if err == nil {
		l.api = api
	}
	return api, err
}

// outcome is a message that background work sends to change the model. Only Update calls it.
type outcome func()

// try calls the API in the background, and then hands the result to then. work must not touch the model.
func try[T any](m *model, work func(context.Context, API) (T, error), then func(T, error)) {
	m.do(func() tea.Msg {
		var result T
		api, err := m.link.get(m.ctx)
		if err == nil {
			result, err = work(m.ctx, api)
		}
		return outcome(func() { then(result, err) })
	})
}

// request is try for work whose failure only needs to be shown. then may be nil.
func request[T any](m *model, work func(context.Context, API) (T, error), then func(T)) {
	try(m, work, func(result T, err error) {
		if err != nil {
			m.fail(err)
		} else if then != nil {
			then(result)
		}
	})
}
