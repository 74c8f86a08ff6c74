package config

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// Setting is one value in effect, fit to be shown.
type Setting struct {
	Key string `json:"key"`
	// Value is JSON, with secrets masked.
	Value string `json:"value"`
	// Source is "file:line", "VARIABLE:line" or "default".
	Source string `json:"source"`
}

const mask = "***"

// Settings lists every value of a Config from Load, in written order, then the defaults that
// nothing overrides. A list gives one Setting for each item.
func (c *Config) Settings() (settings []Setting) {
	set := map[string]bool{}
	add := func(key string, n *node, source string) {
		if n.is(scalarKind) {
			var value strings.Builder
			encoder := json.NewEncoder(&value)
			encoder.SetEscapeHTML(false)
			_ = encoder.Encode(masked(key, n)) // scalars always encode
			settings = append(settings, Setting{Key: printable(key), Value: printable(strings.TrimSpace(value.String())), Source: printable(source)})
			set[key] = true
		}
	}
	for _, tree := range c.written {
		tree.walk("", func(key string, n *node) { add(key, n, n.at.String()) })
	}
	data, _ := json.Marshal(Defaults("", false))
	tree, _ := new(loader).parseJSONC("", string(data))
	tree.walk("", func(key string, n *node) {
		if !set[key] && key != "project" && key != "git" {
			add(key, n, "default")
		}
	})
	return settings
}

func masked(key string, n *node) any {
	text := n.text()
	if text == "" {
		return n.scalar
	}
	key = strings.ToLower(key)
	if strings.HasPrefix(key, "permission.") || strings.Contains(key, ".permission.") {
		return text
	}
	if n.substituted || namesSecret(key) || key == "webhook.url" || strings.Contains(key, "environment.") ||
		strings.Contains(key, "credentials.") || strings.Contains(key, ".env.") {
		return mask
	}
	if u, err := url.Parse(text); err == nil && u.Host != "" && (u.User != nil || u.RawQuery != "") {
		return u.Scheme + "://" + u.Host + "/" + mask
	}
	return text
}

// namesSecret reports whether a setting, by its whole key, is one that holds a credential.
func namesSecret(key string) bool {
	key = strings.ToLower(key)
	last := key[strings.LastIndex(key, ".")+1:]
	return strings.Contains(key, "headers.") ||
		slices.ContainsFunc([]string{"key", "token", "secret", "password", "credential", "auth"}, func(word string) bool {
			return strings.Contains(last, word)
		})
}
