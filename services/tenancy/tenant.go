package tenancy

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/covey-dev/covey/services/auth"
)

// Tenant is a group of users who share sessions, and see nothing of any other group's.
type Tenant struct {
	auth.Roster
	Policy Policy `json:"policy,omitzero"`
	Quota  Quota  `json:"quota,omitzero"`
	// RetentionDays is how long an idle job is kept, and AuditDays an audit entry. 0 means for ever.
	RetentionDays int `json:"retention_days,omitempty"`
	AuditDays     int `json:"audit_days,omitempty"`
}

// Tenants are a server's tenants, by name.
type Tenants map[string]Tenant

// Validate names the first setting that is wrong.
func (ts Tenants) Validate() error {
	plain := regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)
	for _, name := range slices.Sorted(maps.Keys(ts)) {
		if !plain.MatchString(name) {
			return fmt.Errorf("tenants: the name %q must be 1 to 63 lower-case letters, digits and hyphens", name)
		} else if err := ts[name].Validate(); err != nil {
			return fmt.Errorf("tenants.%s: %w", name, err)
		}
	}
	return nil
}

// Validate checks the tenant's settings.
func (t Tenant) Validate() error {
	if q := t.Quota; min(q.Weight, q.Jobs, q.ModelCalls, t.RetentionDays, t.AuditDays) < 0 || min(q.DailyTokens, q.DailySteps, q.DailyMinutes) < 0 || q.MonthlyCost < 0 {
		return errors.New("a quota or a number of days is negative")
	} else if err := t.Policy.Validate(); err != nil {
		return fmt.Errorf("policy: %w", err)
	}
	return t.Roster.Validate()
}
