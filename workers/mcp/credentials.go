package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"

	"golang.org/x/oauth2"

	"github.com/covey-dev/covey/internal/config"
)

// login is what is saved for a server: the token, and all that is needed to refresh it.
type login struct {
	Client *oauth2.Config `json:"client"`
	Token  *oauth2.Token  `json:"token"`
}

// refreshing holds a mutex for each token file, since a refresh token may be good for one use.
var refreshing sync.Map

// credentials adds a server's headers and token to the requests for its own origin.
type credentials struct{ *Server }

func (c credentials) RoundTrip(request *http.Request) (*http.Response, error) {
	if own, err := url.Parse(c.Settings.URL); err != nil || own.Scheme != request.URL.Scheme || !strings.EqualFold(own.Host, request.URL.Host) {
		return c.send(request)
	}
	request = request.Clone(request.Context())
	for name, value := range c.Settings.Headers {
		request.Header.Set(name, value)
	}
	if c.Settings.OAuth.Disabled || !c.place.Local || request.Header.Get("Authorization") != "" {
		return c.send(request)
	}
	// A request that is turned away as unauthorized has had no effect, so it may be sent again.
	for refused := ""; ; {
		token, err := c.token(request.Context(), refused)
		if err != nil {
			return nil, err
		} else if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := c.send(request)
		if err != nil || response.StatusCode != http.StatusUnauthorized {
			return response, err
		}
		if response.Body.Close(); token == "" || refused != "" {
			return nil, ErrNeedsLogin
		}
		if refused, request = token, request.Clone(request.Context()); request.GetBody != nil {
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// send bounds a reply that is not a stream; the SDK bounds a stream's events.
func (c credentials) send(request *http.Request) (*http.Response, error) {
	response, err := c.place.Transport.RoundTrip(request)
	if err == nil && !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		response.Body = http.MaxBytesReader(nil, response.Body, maxMessageBytes)
	}
	return response, err
}

// token returns the saved access token, or "". It refreshes one that has expired or was refused.
func (s *Server) token(ctx context.Context, refused string) (string, error) {
	path := s.place.Env.MCPTokenFile(s.Settings.URL)
	lock, _ := refreshing.LoadOrStore(path, &sync.Mutex{})
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()

	var saved login
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", err
	case json.Unmarshal(data, &saved) != nil || saved.Client == nil || saved.Token == nil:
		return "", ErrNeedsLogin
	case saved.Token.Valid() && saved.Token.AccessToken != refused:
		return saved.Token.AccessToken, nil
	case saved.Token.RefreshToken == "":
		return "", ErrNeedsLogin
	}
	// A refresh that is cut short may lose the only good token.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), connectTimeout)
	defer cancel()
	ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: s.place.Transport})
	saved.Token, err = saved.Client.TokenSource(ctx, &oauth2.Token{RefreshToken: saved.Token.RefreshToken}).Token()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.Response.StatusCode < http.StatusInternalServerError {
		return "", ErrNeedsLogin
	} else if err != nil {
		return "", err
	}
	return saved.Token.AccessToken, saved.save(path)
}

func (l login) save(path string) error {
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return config.WriteFile(path, data, 0o600)
}
