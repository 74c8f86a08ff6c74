package config

import (
	"net/url"
	"slices"
)

// normalizeMCP rewrites version 2's servers, and the `mcpServers` of other programs, into version 1's.
func (l *loader) normalizeMCP(root *node) {
	servers := root.get("mcp")
	if nested := servers.get("servers"); nested.is(objectKind) && !isServer(nested) {
		if timeout := servers.take("timeout"); timeout != nil {
			l.config.Unsupported = append(l.config.Unsupported, timeout.at.say("mcp.timeout", ""))
		}
		root.set("mcp", merge(servers.take("servers"), servers))
	}
	rename(root, "mcpServers", "mcp")
	for _, server := range root.get("mcp").members() {
		normalizeServer(server)
	}
}

func isServer(n *node) bool {
	return slices.ContainsFunc([]string{"type", "command", "url", "enabled"}, func(key string) bool {
		return n.get(key) != nil && !n.get(key).is(objectKind)
	})
}

func normalizeServer(server *node) {
	rename(server, "env", "environment")
	if command := server.get("command"); command.text() != "" {
		server.set("command", &node{kind: listKind, at: command.at, items: append([]*node{command}, server.take("args").list()...)})
	}
	if disabled, ok := server.get("disabled").value().(bool); ok {
		server.set("enabled", &node{scalar: !disabled, at: server.take("disabled").at})
	}
	switch kind := server.get("type"); kind.text() {
	case "stdio":
		kind.scalar = MCPLocal
	case "http", "streamable-http", "sse":
		kind.scalar = MCPRemote
	}
	if timeouts := server.get("timeout"); timeouts.is(objectKind) { // one for each phase: the longest serves for all
		server.take("timeout")
		for _, timeout := range timeouts.members() {
			if number(timeout) > number(server.get("timeout")) {
				server.set("timeout", timeout)
			}
		}
	}
	oauth := server.get("oauth")
	if on, ok := oauth.value().(bool); ok {
		server.set("oauth", nest(&node{scalar: !on, at: oauth.at}, "disabled"))
	}
	rename(oauth, "client_id", "clientId")
	rename(oauth, "client_secret", "clientSecret")
	rename(oauth, "callback_port", "callbackPort")
	rename(oauth, "redirect_uri", "redirectUri")
}

// settleServers gives each server its type. It waits for the merge, since one file may only switch
// on or off what another defines.
func (l *loader) settleServers(written *node) {
	for name, n := range written.members() {
		server, key := l.config.MCP[name], joinKey("mcp", name)
		if server.Type == "" && server.URL != "" {
			server.Type = MCPRemote
		} else if server.Type == "" && len(server.Command) > 0 {
			server.Type = MCPLocal
		}
		l.config.MCP[name] = server
		address, err := url.Parse(server.URL)
		switch {
		case !server.On():
		case server.Type == "":
			l.warn(n.at, key, "this server is skipped, as it has no command or url")
			delete(l.config.MCP, name)
		case server.Type != MCPLocal && server.Type != MCPRemote:
			l.fail(n.at.errorf(key+".type", "want local or remote"))
		case server.Type == MCPLocal && len(server.Command) == 0:
			l.fail(n.at.errorf(key, "a local server needs a command"))
		case server.Type == MCPRemote && (err != nil || address.Scheme != "http" && address.Scheme != "https"):
			// An unset {env:} must not stop every command.
			l.warn(n.at, key, "this server is skipped, as its url does not begin with http:// or https://")
			delete(l.config.MCP, name)
		}
	}
}
