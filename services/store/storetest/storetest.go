// Package storetest runs a test on each kind of database.
package storetest

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/covey-dev/covey/services/store"
)

// Each runs test on a new SQLite database, and on a new one in the PostgreSQL server whose URL is
// in COVEY_TEST_POSTGRES. Each call of open connects anew, as another process would.
func Each(t *testing.T, test func(t *testing.T, open func() *store.Store)) {
	opened := func(t *testing.T, s *store.Store, err error) *store.Store {
		check(t, err)
		t.Cleanup(func() { check(t, s.Close()) })
		return s
	}
	t.Run("sqlite", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "odd ?#% name.db")
		test(t, func() *store.Store {
			s, err := store.OpenSQLite(t.Context(), path)
			return opened(t, s, err)
		})
	})
	t.Run("postgres", func(t *testing.T) {
		database := Postgres(t)
		test(t, func() *store.Store {
			s, err := store.OpenPostgres(database)
			check(t, opened(t, s, err).Migrate(t.Context()))
			return s
		})
	})
}

// Postgres returns the URL of an empty database, or skips the test if no server was named.
func Postgres(t *testing.T) string {
	server := os.Getenv("COVEY_TEST_POSTGRES")
	if server == "" {
		t.Skip("`make test-cluster` runs this on PostgreSQL")
	}
	address, err := url.Parse(server)
	check(t, err)
	db, err := sql.Open("pgx", server)
	check(t, err)
	defer db.Close()
	address.Path = "test_" + strings.ToLower(rand.Text())
	_, err = db.ExecContext(t.Context(), "CREATE DATABASE "+address.Path)
	check(t, err)
	return address.String()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
