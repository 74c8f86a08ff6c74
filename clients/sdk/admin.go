package sdk

import (
	"context"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Admin is a server's API for signing in and for running a tenant. The local daemon has none.
func (c *Client) Admin() coveyv1.AdminServiceClient { return coveyv1.NewAdminServiceClient(c.link) }

// tenantHeader picks one of the user's tenants for every request.
type tenantHeader string

func (t tenantHeader) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"covey-tenant": string(t)}, nil
}

func (tenantHeader) RequireTransportSecurity() bool { return false }
