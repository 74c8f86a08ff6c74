// Package login signs a user in to a server, and keeps the login fresh.
package login

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	// margin is how long before its end a login is refreshed.
	margin        = 30 * time.Second
	issuerTimeout = 30 * time.Second
)

// Login is what is kept for one server.
type Login struct {
	// Token is an API token or an ID token. The other fields are set only for the latter.
	Token    string    `json:"token"`
	Expires  time.Time `json:"expires,omitzero"`
	Refresh  string    `json:"refresh,omitempty"`
	ClientID string    `json:"client_id,omitempty"`
	TokenURL string    `json:"token_url,omitempty"`
}

// Device signs in by the OAuth device grant. show tells the user where to go and what to type.
func Device(ctx context.Context, where *coveyv1.GetLoginResponse, show func(address, code string)) (*Login, error) {
	for _, address := range []string{where.GetDeviceUrl(), where.GetTokenUrl()} {
		u, err := url.Parse(address)
		if err != nil {
			return nil, err
		} else if ip, _ := netip.ParseAddr(u.Hostname()); u.Scheme != "https" && !ip.IsLoopback() {
			return nil, fmt.Errorf("the identity provider at %s does not use https", address)
		}
	}
	l := &Login{ClientID: where.GetClientId(), TokenURL: where.GetTokenUrl()}
	ctx, client := l.client(ctx)
	client.Scopes, client.Endpoint.DeviceAuthURL = where.GetScopes(), where.GetDeviceUrl()
	grant, err := client.DeviceAuth(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot begin to sign in: %s", reason(err))
	}
	show(grant.VerificationURI, grant.UserCode)
	token, err := client.DeviceAccessToken(ctx, grant)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, errors.New("the code was not entered in time")
	} else if err != nil {
		return nil, fmt.Errorf("cannot sign in: %s", reason(err))
	}
	return l, l.take(token)
}

func (l *Login) client(ctx context.Context) (context.Context, *oauth2.Config) {
	return context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Timeout: issuerTimeout}),
		&oauth2.Config{ClientID: l.ClientID, Endpoint: oauth2.Endpoint{TokenURL: l.TokenURL, AuthStyle: oauth2.AuthStyleInParams}}
}

// take keeps a grant's ID token. That expires by its own claim, which need not be the access token's time.
// The refresh token is kept even if there is no ID token, since the one before it may be spent.
func (l *Login) take(token *oauth2.Token) error {
	l.Refresh = token.RefreshToken
	id, _ := token.Extra("id_token").(string)
	var claims struct{ Exp float64 }
	_, rest, _ := strings.Cut(id, ".")
	payload, _, _ := strings.Cut(rest, ".")
	if decoded, err := base64.RawURLEncoding.DecodeString(payload); err != nil || json.Unmarshal(decoded, &claims) != nil {
		return errors.New("the identity provider gave no ID token")
	}
	l.Token, l.Expires = id, time.Unix(int64(claims.Exp), 0)
	return nil
}

func (l *Login) stale() bool { return l != nil && l.Refresh != "" && time.Until(l.Expires) < margin }

// Token returns the bearer token for a server: COVEY_TOKEN, or else the saved login, refreshed if it
// is near its end. It is "" if there is neither.
func Token(ctx context.Context, env config.Env, server string) (string, error) {
	if token := strings.TrimSpace(env.Get("COVEY_TOKEN")); token != "" {
		return token, nil
	}
	saved, err := load(env)
	l := saved[key(server)]
	var unusable error
	if l.stale() {
		// A refresh token may work only once, so one process at a time uses it, and saves the next whatever becomes of ctx.
		err = update(env, func(saved logins) error {
			if l = saved[key(server)]; !l.stale() {
				return nil
			}
			ctx, client := l.client(context.WithoutCancel(ctx))
			token, err := client.TokenSource(ctx, &oauth2.Token{RefreshToken: l.Refresh}).Token()
			if err != nil {
				return fmt.Errorf("cannot refresh your login (%s): use `covey login`", reason(err))
			}
			unusable = l.take(token)
			return nil
		})
	}
	if err == nil && unusable != nil {
		err = fmt.Errorf("cannot refresh your login (%w): use `covey login`", unusable)
	}
	if err != nil || l == nil {
		return "", err
	}
	return l.Token, nil
}

func reason(err error) string {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return cmp.Or(refusal.ErrorDescription, refusal.ErrorCode, refusal.Response.Status)
	}
	return err.Error()
}
