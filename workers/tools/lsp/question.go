package lsp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/covey-dev/covey/workers/tools"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

// question is an lsp call that can be put to a server.
type question struct {
	tools.LSPArgs
	call       *workspace.Call
	path, text string
	at         position
	servers    []string
}

// operation gives the request behind an operation, and the capability that it needs.
func operation(name string) (method, capability string) {
	switch name {
	case "goToDefinition":
		return "textDocument/definition", "definitionProvider"
	case "findReferences":
		return "textDocument/references", "referencesProvider"
	case "goToImplementation":
		return "textDocument/implementation", "implementationProvider"
	case "hover", "documentSymbol":
		return "textDocument/" + name, name + "Provider"
	case "workspaceSymbol":
		return "workspace/symbol", "workspaceSymbolProvider"
	}
	return "textDocument/prepareCallHierarchy", "callHierarchyProvider"
}

// PlanQuestion checks an lsp call, and names the servers that Answer will want.
func (p *Pool) PlanQuestion(_ context.Context, call *workspace.Call, args tools.LSPArgs) (workspace.Result, error) {
	q, err := p.question(call, args)
	if err != nil {
		return workspace.Result{}, err
	}
	return workspace.Result{Servers: q.servers}, nil
}

func (p *Pool) question(call *workspace.Call, args tools.LSPArgs) (*question, error) {
	q, settings := &question{LSPArgs: args, call: call, path: call.Resolve(args.FilePath)}, call.Languages()
	switch {
	case settings.Servers == nil:
		return nil, errors.New("language servers are off: with no sandbox, they need `covey trust`")
	case len(call.Above(q.path)) == 0:
		return nil, fmt.Errorf("%s is not a file of the project", q.path)
	case !call.Guard()(q.path):
		return nil, fmt.Errorf("a read rule guards %s", q.path)
	}
	var ok bool
	if q.text, ok = textOf(q.path); !ok {
		return nil, fmt.Errorf("%s does not exist, or is not text of at most %d MiB", q.path, maxFileBytes>>20)
	}
	if !strings.HasSuffix(args.Operation, "Symbol") {
		line, found := lineOf(q.text, args.Line-1)
		if args.Line == 0 || args.Character == 0 {
			return nil, fmt.Errorf("%s needs a line and a character, each counted from 1", args.Operation)
		} else if !found {
			return nil, fmt.Errorf("%s has no line %d", q.path, args.Line)
		}
		q.at = position{args.Line - 1, unitsBefore(line, args.Character-1)}
	}
	for _, s := range choose(call.Workspace, settings, q.path) {
		if !s.linter {
			q.servers = append(q.servers, p.reserve(call.Workspace, s))
		}
	}
	if len(q.servers) == 0 {
		return nil, fmt.Errorf("no language server for %s is installed; use grep", q.path)
	}
	return q, nil
}

// Answer puts a question to the first of the file's servers that can answer it.
func (p *Pool) Answer(ctx context.Context, call *workspace.Call, args tools.LSPArgs) (workspace.Result, error) {
	q, err := p.question(call, args)
	if err != nil {
		return workspace.Result{}, err
	}
	for _, key := range q.servers {
		var s *server
		if s, err = p.running(key); err != nil {
			continue
		}
		var answer string
		select {
		case err = <-s.begin(func(ctx context.Context) (err error) { answer, err = s.answer(ctx, q); return err }):
		case <-ctx.Done():
			return workspace.Result{}, ctx.Err()
		}
		if err == nil {
			return workspace.Result{Output: cmp.Or(answer, q.nothing())}, nil
		}
	}
	return workspace.Result{}, err
}

// nothing shows where the question pointed, since a miscounted character is the usual cause.
func (q *question) nothing() string {
	if strings.HasSuffix(q.Operation, "Symbol") {
		return "Nothing found."
	}
	line, _ := lineOf(q.text, q.at.Line)
	rest := []rune(line)[charactersBefore(line, q.at.Character):]
	return fmt.Sprintf("Nothing found at %d:%d, where the line goes on: %q", q.Line, q.Character, string(rest[:min(len(rest), 40)]))
}

func (s *server) answer(ctx context.Context, q *question) (string, error) {
	method, capability := operation(q.Operation)
	if s.offers == nil {
		return "", errStopped
	} else if !s.provides(capability) {
		return "", fmt.Errorf("it cannot do %s", q.Operation)
	}
	s.refresh()
	// A server that has judged the file has loaded its project, too.
	if err := s.takeBaseline(ctx, []workspace.Edited{{Path: q.path, Before: q.text}}, q.call.Guard()); err != nil {
		return "", err
	}
	params := object{"textDocument": identify(q.path), "position": q.at}
	switch q.Operation {
	case "hover":
		return s.hover(ctx, q, params)
	case "incomingCalls", "outgoingCalls":
		return s.calls(ctx, q, params)
	case "findReferences":
		params["context"] = object{"includeDeclaration": true}
	case "documentSymbol":
		delete(params, "position")
	case "workspaceSymbol":
		params = object{"query": q.Query}
	}
	var places oneOrMany[place]
	err := s.call(ctx, method, params, &places)
	return newListing(q).of(places), err
}

// hover first asks where the name is defined: its value and its comment come from there.
func (s *server) hover(ctx context.Context, q *question, params object) (string, error) {
	var definitions oneOrMany[place]
	_ = s.call(ctx, "textDocument/definition", params, &definitions) // Keywords and literals have none.
	if l := newListing(q); slices.ContainsFunc(definitions, func(p place) bool { return l.guarded(l.pathOf(p)) }) {
		return "", errors.New("a read rule guards the file that defines this")
	}
	var hover struct{ Contents oneOrMany[markup] }
	err := s.call(ctx, "textDocument/hover", params, &hover)
	var text string
	for _, part := range hover.Contents {
		text += part.Value + "\n"
	}
	return strings.TrimSpace(text), err
}

func (s *server) calls(ctx context.Context, q *question, params object) (string, error) {
	var items []json.RawMessage
	if err := s.call(ctx, "textDocument/prepareCallHierarchy", params, &items); err != nil || len(items) == 0 {
		return "", err
	}
	var item place
	if l := newListing(q); json.Unmarshal(items[0], &item) != nil || l.guarded(l.pathOf(item)) {
		return "", errors.New("a read rule guards the file that defines this")
	}
	var calls, places []place
	err := s.call(ctx, "callHierarchy/"+q.Operation, object{"item": items[0]}, &calls)
	for _, call := range calls {
		if call.To != nil {
			places = append(places, *call.To)
		} else if call.From != nil && len(call.FromRanges) == 0 {
			places = append(places, *call.From)
		} else if call.From != nil {
			for _, site := range call.FromRanges {
				places = append(places, place{URI: call.From.URI, Name: call.From.Name, Kind: call.From.Kind, Range: &site})
			}
		}
	}
	return cmp.Or(newListing(q).of(places), "No calls found."), err
}
