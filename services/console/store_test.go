package console_test

import (
	"errors"
	"testing"
	"time"

	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/services/store/storetest"
)

func TestAJobHasOneShareAndItGoesWithTheJob(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		s, ctx := open(), t.Context()
		opens := func(after error, hash, want string) {
			t.Helper()
			if root, err := s.SharedJob(ctx, hash); errors.Join(after, err) != nil || root != want {
				t.Errorf("%s opens %q, want %q (%v, %v)", hash, root, want, after, err)
			}
		}
		opens(s.Share(ctx, "job", "first"), "first", "job")
		opens(s.Share(ctx, "job", "second"), "first", "")
		opens(nil, "second", "job")
		opens(s.Delete(ctx, "job"), "second", "")

		hosts, hostsErr := s.TenantHosts(ctx, "red")
		ids, idsErr := s.SessionsSince(ctx, "red", time.Now())
		if err := errors.Join(hostsErr, idsErr); err != nil || len(hosts)+len(ids) > 0 {
			t.Errorf("an empty store has %v and %v: %v", hosts, ids, err)
		}
	})
}
