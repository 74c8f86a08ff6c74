// Package cloud finds a caller's credentials for Amazon's, Google's and Microsoft's clouds.
//
// It follows each SDK's default chain, but does not call it: those read this process's environment,
// which in a shared daemon is not the caller's.
package cloud

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/provider"
)

const (
	// fetchTimeout bounds one search for credentials.
	fetchTimeout = time.Minute
	// rereadAfter is how long credentials that do not expire are kept, as their files may change.
	rereadAfter = time.Minute
	// margin is how long before they expire credentials are fetched anew.
	margin = 2 * time.Minute
)

// Caller is whose credentials are sought, and how to reach the services that issue them.
type Caller struct {
	Env  config.Env
	HTTP *http.Client
}

// Authorizer adds credentials to a request.
type Authorizer func(*http.Request) error

// Chain finds credentials, and says when they expire (the zero time if never).
type Chain func(context.Context) (Authorizer, time.Time, error)

// Identity is a digest of all that decides which credentials a chain finds.
func (c Caller) Identity(settings ...string) string {
	relevant := slices.DeleteFunc(slices.Clone(c.Env), func(pair string) bool {
		prefixes := []string{"HOME=", "AWS_", "GOOGLE_", "GCE_", "CLOUDSDK_", "AZURE_"}
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(pair, prefix) })
	})
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q%q", relevant, settings)))
}

// Credentials keeps what chains have found. Its zero value is ready.
type Credentials struct{ found sync.Map }

type held struct {
	// turn lets one call fetch while the others wait, or give up.
	turn      chan struct{}
	authorize Authorizer
	until     time.Time
}

// Authorizer returns a function that runs the chain at first need, and again near expiry.
func (c *Credentials) Authorizer(identity string, chain Chain) Authorizer {
	found, _ := c.found.LoadOrStore(identity, &held{turn: make(chan struct{}, 1)})
	return func(r *http.Request) error {
		authorize, err := found.(*held).get(r.Context(), chain)
		if err != nil {
			failure := &provider.Error{Failure: provider.Fatal, Message: "no cloud credentials: " + err.Error()}
			if _, isOutage := errors.AsType[net.Error](err); isOutage {
				failure.Failure = provider.Retry
			}
			return failure
		}
		return authorize(r)
	}
}

func (h *held) get(ctx context.Context, chain Chain) (Authorizer, error) {
	select {
	case h.turn <- struct{}{}:
		defer func() { <-h.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if time.Now().Before(h.until) {
		return h.authorize, nil
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	authorize, expires, err := chain(ctx)
	if err != nil {
		return nil, err
	}
	h.authorize, h.until = authorize, expires.Add(-margin)
	if expires.IsZero() {
		h.until = time.Now().Add(rereadAfter)
	}
	return authorize, nil
}

// Bearer authorizes with a token.
func Bearer(token string) Authorizer {
	return func(r *http.Request) error {
		r.Header.Set("Authorization", "Bearer "+token)
		return nil
	}
}

// shell runs a command with the caller's environment, and so the caller's PATH.
func (c Caller) shell(ctx context.Context, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Env, cmd.WaitDelay = append([]string{}, c.Env...), time.Second
	return cmd
}

// metadataClient reaches a machine's own metadata service, which is near or absent, and never
// behind a proxy.
func metadataClient() *http.Client {
	return &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
}
