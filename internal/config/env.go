package config

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// Env is a caller's environment, as NAME=value pairs. The daemon is shared, so nothing that
// serves a job reads the process's own.
type Env []string

// EnvOf converts an environment from its form in the API.
func EnvOf(pairs [][]byte) Env {
	env := make(Env, len(pairs))
	for i, pair := range pairs {
		env[i] = string(pair)
	}
	return env
}

// Get returns a variable's value, or "" if it is unset.
func (e Env) Get(name string) string {
	for _, pair := range slices.Backward(e) {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			return value
		}
	}
	return ""
}

// Proxies reads the proxy variables, in capitals or else in lower case. ALL_PROXY serves a scheme that has none.
func (e Env) Proxies() *httpproxy.Config {
	get := func(name string) string { return cmp.Or(e.Get(name), e.Get(strings.ToLower(name))) }
	return &httpproxy.Config{
		HTTPProxy:  cmp.Or(get("HTTP_PROXY"), get("ALL_PROXY")),
		HTTPSProxy: cmp.Or(get("HTTPS_PROXY"), get("ALL_PROXY")),
		NoProxy:    get("NO_PROXY"),
	}
}

// Home is the user's home folder.
func (e Env) Home() string { return e.Get("HOME") }

// ConfigDir holds the user's own configuration.
func (e Env) ConfigDir() string { return e.xdg("XDG_CONFIG_HOME", ".config") }

// DataDir holds what must last: the event log, snapshots, views, credentials and trust.
func (e Env) DataDir() string { return e.xdg("XDG_DATA_HOME", ".local/share") }

// RunDir holds the daemon's socket, lock, log and scratch files. There is one for each DataDir.
func (e Env) RunDir() string { return filepath.Join(e.DataDir(), "run") }

func (e Env) xdg(variable, fallback string) string {
	return filepath.Join(cmp.Or(e.Get(variable), filepath.Join(e.Home(), fallback)), "covey")
}
