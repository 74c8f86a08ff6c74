// Package enterprise puts together what a server with many users adds to Covey: sign-in, tenants,
// quotas, the audit log, retention and metrics.
package enterprise

import (
	"time"

	"github.com/covey-dev/covey/services/settings"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/services/telemetry"
	"github.com/covey-dev/covey/services/tenancy"
)

// Basics serves one process, a gateway or an agent worker.
type Basics struct {
	// Recheck is how soon an open stream notices that its credentials have lapsed.
	Recheck time.Duration

	settings *settings.Config
	store    *store.Store
	metrics  *telemetry.Metrics
	meter    *tenancy.Meter
}

// New does no work.
func New(c *settings.Config, s *store.Store, metrics *telemetry.Metrics) *Basics {
	return &Basics{Recheck: 30 * time.Second, settings: c, store: s, metrics: metrics, meter: &tenancy.Meter{Store: s, Tenants: c.Tenants, Lease: time.Minute}}
}
