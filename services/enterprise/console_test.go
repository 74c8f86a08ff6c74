package enterprise_test

import (
	"os"
	"testing"
	"time"

	"github.com/covey-dev/covey/clients/web/webtest"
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
	w.start(w.red, "Tidy the shop")
	_, err := webtest.Run(t.Context(), t.TempDir(), os.Environ(), "cluster.mjs", w.url, "Tidy the shop", adminToken("red"))
	check(t, err)
}
