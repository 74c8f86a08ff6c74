package policy

import (
	"net/url"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/config"
)

// Environment is the caller's, less credentials and the variables that secrets names.
func (p Policy) Environment(secrets []string) config.Env {
	return slices.DeleteFunc(slices.Clone(p.Env), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		if slices.Contains(p.Settings.PassEnv, name) {
			return false
		}
		return slices.Contains(secrets, name) || namesCredential(strings.ToUpper(name)) || holdsLogin(name, value)
	})
}

func namesCredential(name string) bool {
	switch name {
	case "COVEY_CONFIG_CONTENT", "OPENCODE_CONFIG_CONTENT", "OPENCODE_AUTH_CONTENT", "MYSQL_PWD", "DOCKER_AUTH_CONFIG", "AWS_ACCESS_KEY_ID":
		return true
	}
	words := strings.FieldsFunc(name, func(r rune) bool { return r < 'A' || r > 'Z' })
	for i, word := range words {
		for _, ending := range []string{"TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS", "APIKEY"} {
			if strings.HasSuffix(word, ending) {
				return true
			}
		}
		if word == "KEY" && i > 0 && slices.Contains([]string{"API", "ACCESS", "PRIVATE"}, words[i-1]) {
			return true
		}
	}
	last := name[strings.LastIndexByte(name, '_')+1:]
	return slices.Contains([]string{"KEY", "PAT", "PASS", "AUTH", "JWT", "COOKIE", "HEADERS", "WEBHOOK"}, last) ||
		strings.HasSuffix(name, "_CONNECTION_STRING") || strings.HasPrefix(name, "OP_SESSION_") || name == "BW_SESSION"
}

// holdsLogin reports a URL with a password for another machine. A proxy's stays, since the root
// agent has no way out without it.
func holdsLogin(name, value string) bool {
	if !strings.Contains(value, "@") || slices.Contains(ProxyVariables, strings.ToLower(name)) {
		return false
	}
	address, err := url.Parse(value)
	if err != nil {
		return false
	}
	_, has := address.User.Password()
	return has && !slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, address.Hostname())
}

// ProxyVariables name a proxy, in this case or in capitals.
var ProxyVariables = []string{"http_proxy", "https_proxy", "all_proxy", "npm_config_proxy", "npm_config_https_proxy"}

// HostVariables point at the host's sockets and temporary folders, which a sandbox does not have.
var HostVariables = []string{
	"SSH_AUTH_SOCK", "SSH_AGENT_PID", "GPG_AGENT_INFO", "GPG_TTY", "DBUS_SESSION_BUS_ADDRESS", "DOCKER_HOST",
	"TMUX", "TMUX_PANE", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR", "TMPDIR", "TMP", "TEMP",
}

// Without returns a copy of env that lacks the named variables, in any case.
func Without(env config.Env, names ...string) config.Env {
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
	})
}
