package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/foreign"
	"github.com/covey-dev/covey/workers/tools"
)

const (
	maxListed = 10_000

	resourceTool   = "read_resource"
	resourceSchema = `{"type":"object","properties":{"uri":{"type":"string","description":"Leave out to list the resources"}}}`
)

// Catalog is what a server offers. It never changes.
type Catalog struct {
	Instructions string
	// Tools are sorted by name.
	Tools   []Tool
	Prompts []*coveyv1.McpPrompt
}

// Tool is one of a server's tools. Its effect is Read only if the server says that it changes nothing.
type Tool struct {
	tools.Spec
	// own is the server's name for it, or "" for the tool that stands for the server's resources.
	own string
}

// Prefix begins the name of each of the server's tools.
func (s *Server) Prefix() string {
	const room = 40
	return fmt.Sprintf("%.*s", room, foreign.Name(s.Name+"_"))
}

func (s *Server) list(ctx context.Context, session *sdk.ClientSession) (*Catalog, error) {
	greeting := session.InitializeResult()
	catalog, offers := &Catalog{Instructions: greeting.Instructions}, greeting.Capabilities
	if offers == nil {
		offers = &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}}
	}
	if offers.Tools != nil {
		listed, err := allPages(func(t *sdk.Tool) string { return t.Name }, func(cursor string) ([]*sdk.Tool, string, error) {
			page, err := session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
			if err != nil {
				return nil, "", err
			}
			return page.Tools, page.NextCursor, nil
		})
		if err != nil {
			return nil, fmt.Errorf("list its tools: %w", err)
		}
		catalog.Tools = s.describe(listed, offers.Resources != nil)
	} else {
		catalog.Tools = s.describe(nil, offers.Resources != nil)
	}
	if offers.Prompts != nil {
		// A server whose prompts are broken still has its tools.
		prompts, _ := allPages(func(p *sdk.Prompt) string { return p.Name }, func(cursor string) ([]*sdk.Prompt, string, error) {
			page, err := session.ListPrompts(ctx, &sdk.ListPromptsParams{Cursor: cursor})
			if err != nil {
				return nil, "", err
			}
			return page.Prompts, page.NextCursor, nil
		})
		for _, prompt := range prompts {
			described := &coveyv1.McpPrompt{Name: prompt.Name, Description: prompt.Description}
			for _, argument := range prompt.Arguments {
				if argument != nil {
					described.Arguments = append(described.Arguments, argument.Name)
				}
			}
			catalog.Prompts = append(catalog.Prompts, described)
		}
	}
	return catalog, nil
}

func (s *Server) describe(listed []*sdk.Tool, hasResources bool) (described []Tool) {
	taken := map[string]bool{}
	slices.SortFunc(listed, func(a, b *sdk.Tool) int { return strings.Compare(a.Name, b.Name) })
	for _, tool := range listed {
		name, effect := s.Name+"_"+tool.Name, tools.Command
		if taken[foreign.Name(name)] {
			name = foreign.DistinctName(name)
		}
		if tool.Annotations != nil && tool.Annotations.ReadOnlyHint {
			effect = tools.Read
		}
		schema, _ := json.Marshal(tool.InputSchema) // it came as JSON
		spec := foreign.Spec(name, tool.Description, schema, effect)
		described, taken[spec.Name] = append(described, Tool{spec, tool.Name}), true
	}
	spec := foreign.Spec(s.Name+"_"+resourceTool, "List the resources of the MCP server "+s.Name+", or read one.", json.RawMessage(resourceSchema), tools.Read)
	if hasResources && !taken[spec.Name] {
		described = append(described, Tool{Spec: spec})
	}
	return described
}

// allPages gives each item once. It ends at a cursor that it has seen before.
func allPages[T any](key func(*T) string, page func(cursor string) ([]*T, string, error)) (all []*T, _ error) {
	cursors, seen := map[string]bool{}, map[string]bool{}
	for cursor := ""; !cursors[cursor]; {
		cursors[cursor] = true
		items, next, err := page(cursor)
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code == jsonrpc.CodeMethodNotFound {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		for _, item := range items {
			if item != nil && !seen[key(item)] {
				all, seen[key(item)] = append(all, item), true
			}
		}
		if cursor = next; len(all) > maxListed || len(cursors) > maxListed {
			return nil, fmt.Errorf("there are more than the limit of %d", maxListed)
		}
	}
	return all, nil
}
