package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/covey-dev/covey/internal/sessionid"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/audit"
	"github.com/covey-dev/covey/services/auth"
	"github.com/covey-dev/covey/services/gateway"
)

// call is one RPC on its way through the guard.
type call struct {
	*Guard
	rule
	name string
	who  auth.Principal

	// job is the root session that the request names, and fresh the one that it would create.
	job, fresh string
	entry      *coveyv1.AuditEntry // nil until it is in the audit log
}

// admit checks a request and rewrites it in place. An RPC that is audited is in the log before it
// runs, and does not run if it cannot be.
func (c *call) admit(ctx context.Context, request proto.Message) error {
	var callers []*coveyv1.Caller
	refusal := cmp.Or(c.checkRole(), c.confine(ctx, request.ProtoReflect(), &callers))
	if refusal == nil {
		refusal = c.settleCallers(ctx, request, callers)
	}
	if refusal == nil && c.scope == bySession && c.job == "" {
		refusal = status.Errorf(codes.InvalidArgument, "%s needs a session's id", c.name)
	}
	if refusal == nil && c.flags&opensJob != 0 {
		refusal = c.Meter.Admit(ctx, c.who.Tenant, cmp.Or(c.job, c.fresh))
	}
	if c.entry != nil || !c.audited() {
		return refusal
	}
	c.entry = c.newEntry(audit.Detail(request))
	return cmp.Or(refusal, c.Store.Audit(ctx, c.who.Tenant, c.entry))
}

func (c *call) audited() bool { return c.role > viewer && c.flags&quiet == 0 }

func (c *call) newEntry(detail string) *coveyv1.AuditEntry {
	return &coveyv1.AuditEntry{Id: rand.Text(), Actor: c.who.Name, Action: c.name, Job: cmp.Or(c.job, c.fresh), Detail: detail}
}

// end gives the audit entry its outcome, and its job if the RPC has made one.
func (c *call) end(ctx context.Context, response any, err error) {
	if !c.audited() {
		return
	} else if c.entry == nil {
		c.entry = c.newEntry("{}")
	}
	if made, ok := response.(interface{ GetSession() *coveyv1.Session }); ok {
		c.entry.Job = cmp.Or(c.job, made.GetSession().GetRootId(), c.fresh)
	}
	c.entry.Outcome = status.Code(gateway.Status(err)).String()
	if err := c.Store.Audit(context.WithoutCancel(ctx), c.who.Tenant, c.entry); err != nil {
		slog.Error("an audit entry has no outcome", "id", c.entry.GetId(), "error", err)
	}
}

// confine goes through a message and those inside it, so that a new RPC is covered by the names of
// its fields alone. It collects the callers.
func (c *call) confine(ctx context.Context, m protoreflect.Message, callers *[]*coveyv1.Caller) error {
	switch known := m.Interface().(type) {
	case *coveyv1.Event: // The ids in an imported log are replaced, never looked up.
		return nil
	case *coveyv1.Caller:
		*callers = append(*callers, known)
	}
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if field.Name() == "request_id" {
			// A new session's id is derived from this, and no tenant may derive another's.
			id := c.who.Tenant + "/" + cmp.Or(m.Get(field).String(), rand.Text())
			m.Set(field, protoreflect.ValueOfString(id))
			c.fresh = sessionid.Of(id)
		}
		for _, value := range values(m, field) {
			var err error
			if inner, ok := value.Interface().(protoreflect.Message); ok {
				err = c.confine(ctx, inner, callers)
			} else if namesSession(field) {
				err = c.own(ctx, value.String())
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func namesSession(field protoreflect.FieldDescriptor) bool {
	name := "_" + strings.TrimSuffix(string(field.Name()), "s")
	return strings.HasSuffix(name, "_session_id") || name == "_root_id" || name == "_parent_id" || name == "_child_id"
}

// values lists what is set in a field, whether it is a single one, a list or a map.
func values(m protoreflect.Message, field protoreflect.FieldDescriptor) (all []protoreflect.Value) {
	switch value := m.Get(field); {
	case !m.Has(field):
	case field.IsList():
		for i := range value.List().Len() {
			all = append(all, value.List().Get(i))
		}
	case field.IsMap():
		for _, entry := range value.Map().Range {
			all = append(all, entry)
		}
	default:
		all = append(all, value)
	}
	return all
}

// own answers for another tenant's session just as for one that does not exist.
func (c *call) own(ctx context.Context, id string) error {
	session, err := c.Store.Session(ctx, id)
	if err != nil {
		return err
	} else if session.GetTenant() != c.who.Tenant {
		return fmt.Errorf("%w: %s", transcript.ErrUnknownSession, id)
	}
	c.job = cmp.Or(c.job, session.GetRootId())
	return nil
}
