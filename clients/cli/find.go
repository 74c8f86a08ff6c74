package cli

import (
	"context"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// preference says which of a project's sessions a command means when it is given no id.
type preference bool

const (
	latest     preference = false
	latestOpen preference = true
)

// session connects, and finds the session with an id or a unique start of one, or else the preferred.
func (a *app) session(ctx context.Context, id string, prefer preference) (*sdk.Client, *coveyv1.Session, error) {
	client, err := a.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	if id != "" {
		found, err := client.GetSession(ctx, &coveyv1.GetSessionRequest{SessionId: validText(id)})
		if status.Code(err) != codes.NotFound {
			return client, found.GetSession(), err
		}
	}
	project, err := a.project()
	if err != nil {
		return nil, nil, err
	}
	var session *coveyv1.Session
	if id != "" {
		session, err = sessionByPrefix(ctx, client, project, id)
	} else {
		session, err = latestSession(ctx, client, project, prefer)
	}
	return client, session, err
}

func latestSession(ctx context.Context, client *sdk.Client, project string, prefer preference) (*coveyv1.Session, error) {
	list, err := client.ListSessions(ctx, &coveyv1.ListSessionsRequest{Project: project, Open: bool(prefer), Limit: 1})
	switch {
	case err != nil:
		return nil, err
	case len(list.Sessions) > 0:
		return list.Sessions[0], nil
	case prefer == latestOpen:
		return latestSession(ctx, client, project, latest)
	}
	return nil, fmt.Errorf("there is no session in %s yet; start one with `covey run`", project)
}

// sessionByPrefix looks among a project's root sessions, then among the subagents of each job.
func sessionByPrefix(ctx context.Context, client *sdk.Client, project, prefix string) (*coveyv1.Session, error) {
	roots, err := client.Sessions(ctx, &coveyv1.ListSessionsRequest{Project: project})
	if err != nil {
		return nil, err
	}
	matches := withPrefix(roots, prefix)
	if len(matches) == 0 {
		for _, root := range roots {
			job, err := client.Sessions(ctx, &coveyv1.ListSessionsRequest{RootId: root.GetId()})
			if err != nil {
				return nil, err
			}
			matches = append(matches, withPrefix(job, prefix)...)
		}
	}
	return onlyOne(matches, "session", prefix, "covey session list")
}

type identified interface{ GetId() string }

func withPrefix[T identified](items []T, prefix string) (matches []T) {
	for _, item := range items {
		if item.GetId() == prefix {
			return []T{item}
		}
		if prefix != "" && strings.HasPrefix(item.GetId(), prefix) {
			matches = append(matches, item)
		}
	}
	return matches
}

func onlyOne[T any](matches []T, noun, prefix, listCommand string) (one T, err error) {
	switch len(matches) {
	case 0:
		return one, fmt.Errorf("no %s of this project has an id that starts with %q; see `%s`", noun, prefix, listCommand)
	case 1:
		return matches[0], nil
	}
	return one, fmt.Errorf("%d %ss have an id that starts with %q; give more of it", len(matches), noun, prefix)
}

// optional is the one argument that a command may be given.
func optional(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

// sessionOfArgs is session for a command that takes the id either as its argument or as --session.
func (a *app) sessionOfArgs(ctx context.Context, args []string, flag string, prefer preference) (*sdk.Client, *coveyv1.Session, error) {
	if err := noEmptyArgs(nil, args); err != nil {
		return nil, nil, usageError("%v", err)
	}
	if len(args) > 0 && flag != "" {
		return nil, nil, usageError("give the session as an argument or with --session, not both")
	}
	return a.session(ctx, optional(args)+flag, prefer)
}
