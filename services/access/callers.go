package access

import (
	"cmp"
	"context"
	"encoding/json"
	"path"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/gateway"
)

// settleCallers brings a request's callers within the tenant's policy. Its sessions must have been
// found to be the tenant's own.
func (c *call) settleCallers(ctx context.Context, request proto.Message, callers []*coveyv1.Caller) (err error) {
	if prompt, is := request.(*coveyv1.PromptRequest); is && prompt.GetCaller() == nil && c.job != "" {
		// Without one the prompt can still steer.
		if prompt.Caller, err = c.lastCaller(ctx); prompt.GetCaller() == nil {
			return err
		}
		callers = append(callers, prompt.GetCaller())
	}
	for _, caller := range callers {
		if len(caller.GetConfig()) == 0 {
			if err := c.complete(ctx, caller); err != nil {
				return err
			}
		}
		if err := cmp.Or(c.Meter.Tenants[c.who.Tenant].Policy.Apply(caller), c.Strip(caller)); err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
	}
	return nil
}

// complete serves a client that has no checkout. A session goes on as its last turn ran, so that it
// keeps its project's rules, and a new one gets the defaults.
func (c *call) complete(ctx context.Context, caller *coveyv1.Caller) (err error) {
	if c.job == "" {
		caller.Directory, caller.Umask = cmp.Or(caller.GetDirectory(), gateway.WorkspaceRoot), cmp.Or(caller.GetUmask(), 0o022)
		if dir := caller.GetDirectory(); !path.IsAbs(dir) || path.Clean(dir) != dir || dir == "/" {
			return status.Errorf(codes.InvalidArgument, "the caller's directory must be a plain absolute path such as %s, not %q", gateway.WorkspaceRoot, dir)
		}
		caller.Config, err = json.Marshal(config.Defaults(caller.GetDirectory(), caller.GetWorkspace() != ""))
		return err
	}
	last, err := c.lastCaller(ctx)
	if last == nil {
		return cmp.Or(err, status.Errorf(codes.FailedPrecondition, "%s has no configuration here yet; send its next prompt with `covey run --server`, on a machine that has its folder", c.job))
	}
	proto.Reset(caller)
	proto.Merge(caller, last)
	return nil
}

// lastCaller is nil for a job that was imported or forked, and has not run since.
func (c *call) lastCaller(ctx context.Context) (*coveyv1.Caller, error) {
	for {
		version, err := c.Store.CallerVersion(ctx, c.job)
		if err != nil || version.Digest == "" {
			return nil, err
		}
		caller, err := c.Store.Caller(ctx, c.job, version.Digest)
		if err != nil {
			return nil, err
		} else if caller != nil { // Otherwise it was replaced just now.
			caller.Workspace = "" // The session has its files.
			return caller, nil
		}
	}
}
