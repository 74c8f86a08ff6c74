package repository

import (
	"encoding/base64"
	"net/url"
	"path"
	"regexp"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/config"
)

// Remote is one git URL, with what an admin has given for it.
type Remote config.GitRemote

// Choose returns the closest of the remotes that cover a member's URL, narrowed to that URL.
func Choose(remotes []config.GitRemote, address string) (Remote, error) {
	address = strings.TrimSuffix(address, "/")
	// With no escapes, dots or user, git and the server read the URL just as it is matched here.
	plain, _ := regexp.MatchString(`^https?://[\w.:\[\]-]+(/[\w.~+-]+)+$`, address)
	if parsed, err := url.Parse(address); !plain || err != nil || path.Clean(parsed.Path) != parsed.Path {
		return Remote{}, invalid("the repository's URL must be like https://host/group/name, with no user name or password")
	}
	var chosen Remote
	for _, remote := range remotes {
		covers := strings.HasPrefix(NameOf(address)+"/", NameOf(remote.URL)+"/") && strings.Contains(NameOf(remote.URL), "://")
		if covers && len(remote.URL) > len(chosen.URL) {
			chosen = Remote(remote)
		}
	}
	if chosen.URL == "" {
		return chosen, status.Errorf(codes.PermissionDenied, `an admin has not listed %s under "git" in the server's settings`, address)
	}
	chosen.URL = address
	return chosen, nil
}

// NameOf returns the name of the repository at a URL.
func NameOf(address string) string {
	return strings.TrimSuffix(strings.TrimSuffix(address, "/"), ".git")
}

func (remote Remote) authorization() string {
	if remote.Username+remote.Password == "" {
		return ""
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(remote.Username+":"+remote.Password))
}

// reaching lets git reach the remote and no other place. The credentials are in no file and no argument.
func (g git) reaching(remote Remote) git {
	scheme, _, _ := strings.Cut(remote.URL, ":")
	g = g.with("GIT_ALLOW_PROTOCOL="+scheme, "GIT_HTTP_LOW_SPEED_LIMIT=1", "GIT_HTTP_LOW_SPEED_TIME=300",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http.followRedirects", "GIT_CONFIG_VALUE_0=false")
	if header := remote.authorization(); header != "" {
		g = g.with("GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_1=http.extraHeader", "GIT_CONFIG_VALUE_1=Authorization: "+header)
	}
	return g
}
