package enterprise_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/covey-dev/covey/clients/web/webtest"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/auth/authtest"
	"github.com/covey-dev/covey/services/tenancy"
)

func TestTheConsoleSignsInAndAdministersATenant(t *testing.T) {
	if err := webtest.Missing(); err != nil {
		t.Skip(err)
	}
	i := &issuer{authtest.Start(time.Hour)}
	defer i.Close()
	w := newWorld(t, i.configure, red(func(tenant *tenancy.Tenant) { tenant.Admins = []string{"user:dev@example.com"} }))
	var entries errgroup.Group
	entries.SetLimit(256)
	for i := range 10_001 { // one more than the audit page keeps
		entries.Go(func() error {
			return w.log.Audit(t.Context(), "red", &coveyv1.AuditEntry{Id: fmt.Sprint(i), Actor: "earlier", Action: "Cancel", Outcome: "OK"})
		})
	}
	check(t, entries.Wait())
	w.start(w.red, "Tidy the shop")
	_, err := webtest.Run(t.Context(), t.TempDir(), os.Environ(), "cluster.mjs", w.url, "Tidy the shop", adminToken("red"))
	check(t, err)
}
