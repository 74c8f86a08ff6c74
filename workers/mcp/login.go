package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/covey-dev/covey/internal/config"
)

const (
	loginTimeout = 10 * time.Minute
	// registeredPort is OpenCode's, so that a client registered for it works here.
	registeredPort = 19876
)

// Login takes the user through OAuth's authorization code flow, and saves the token. It calls show
// with the page that the user must open.
func (s *Server) Login(ctx context.Context, show func(page string) error) error {
	if s.Settings.Type != config.MCPRemote || s.Settings.OAuth.Disabled {
		return fmt.Errorf("%s is not a remote server with OAuth", s.Name)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, loginTimeout, fmt.Errorf("nobody logged in within %v", loginTimeout))
	defer cancel()
	web := &http.Client{Transport: s.place.Transport, Timeout: connectTimeout}
	probe, err := http.NewRequestWithContext(ctx, http.MethodPost, s.Settings.URL, strings.NewReader(`{"jsonrpc":"2.0","id":0,"method":"ping"}`))
	if err != nil {
		return s.explain(err)
	}
	probe.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	challenge, err := web.Do(probe)
	if err != nil {
		return s.explain(err)
	}
	if challenge.Body.Close(); challenge.StatusCode != http.StatusUnauthorized {
		// Some servers turn away only later requests, and publish their metadata all the same.
		challenge = &http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody}
	}

	listener, redirect, err := listenForCallback(s.Settings.OAuth)
	if err != nil {
		return err
	}
	defer listener.Close()
	flow := s.flow(redirect)
	flow.Client = web
	flow.AuthorizationCodeFetcher = func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
		return awaitCode(ctx, listener, args.URL, show)
	}
	handler, err := auth.NewAuthorizationCodeHandler(flow)
	if err != nil {
		return err
	}
	return handler.Authorize(ctx, probe, challenge)
}

func (s *Server) flow(redirect string) *auth.AuthorizationCodeHandlerConfig {
	settings := s.Settings.OAuth
	flow := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: redirect, RequestRefreshToken: true, AcceptUnadvertisedIss: true,
		NewTokenSource: func(_ context.Context, client *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			return oauth2.StaticTokenSource(token), login{client, token}.save(s.place.Env.MCPTokenFile(s.Settings.URL))
		},
	}
	if settings.Scope != "" {
		flow.ScopeFilter = func([]string) []string { return strings.Fields(settings.Scope) }
	}
	if settings.ClientID == "" {
		flow.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "Covey", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"}, Scope: settings.Scope,
		}}
		return flow
	}
	flow.PreregisteredClient = &oauthex.ClientCredentials{ClientID: settings.ClientID}
	if settings.ClientSecret != "" {
		flow.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: settings.ClientSecret}
	}
	return flow
}

func listenForCallback(settings config.MCPOAuth) (listener net.Listener, redirect string, err error) {
	port := fmt.Sprint(settings.CallbackPort)
	if named, err := url.Parse(settings.RedirectURI); err == nil && named.Port() != "" && settings.CallbackPort == 0 {
		port = named.Port()
	} else if settings.CallbackPort == 0 && settings.ClientID+settings.RedirectURI != "" {
		port = fmt.Sprint(registeredPort)
	}
	if listener, err = net.Listen("tcp", "127.0.0.1:"+port); err != nil {
		return nil, "", fmt.Errorf("cannot wait for the browser: %w", err)
	}
	return listener, cmp.Or(settings.RedirectURI, "http://"+listener.Addr().String()+"/mcp/oauth/callback"), nil
}

func awaitCode(ctx context.Context, listener net.Listener, page string, show func(string) error) (*auth.AuthorizationResult, error) {
	address, err := url.Parse(page)
	if err != nil || address.Scheme != "https" && address.Scheme != "http" {
		return nil, errors.New("the server's login page is not a web address")
	}
	answers := make(chan url.Values, 1)
	callback := &http.Server{ReadHeaderTimeout: connectTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != address.Query().Get("state") {
			http.Error(w, "This is not the login that Covey is waiting for.", http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "You can close this page and go back to Covey.")
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	callback.SetKeepAlivesEnabled(false)
	go func() { _ = callback.Serve(listener) }() // it ends when Login closes the listener
	if err := show(page); err != nil {
		return nil, err
	}
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case answer := <-answers:
		if answer.Get("code") == "" {
			return nil, fmt.Errorf("the login was refused: %s", cmp.Or(answer.Get("error_description"), answer.Get("error")))
		}
		return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
	}
}
