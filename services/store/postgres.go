package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

const (
	defaultConnections = 16
	connectTimeout     = 5 * time.Second
	// outagePatience is how long a query waits for PostgreSQL to come back. A model's reply that
	// cannot be stored must be paid for again, so it is long.
	outagePatience = 5 * time.Minute
)

// OpenPostgres returns a store that connects when it is first used, and that waits out outages.
// The URL's pool_max_conns bounds its connections.
func OpenPostgres(url string) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errors.New("the PostgreSQL URL is not valid") // the driver's error may quote a password
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultConnections
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	db := &pool{DB: stdlib.OpenDB(*config.ConnConfig), shared: true}
	db.SetMaxOpenConns(int(config.MaxConns))
	db.SetMaxIdleConns(int(config.MaxConns))
	return &Store{reader: db, writer: db, closing: make(chan struct{})}, nil
}

// Migrate brings a PostgreSQL store up to this release's schema. Several processes may call it at once.
func (s *Store) Migrate(ctx context.Context) error {
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 600))
	if err != nil {
		return err
	}
	provider, err := migrator(goose.DialectPostgres, s.writer.DB, goose.WithSessionLocker(locker))
	if err != nil {
		return err
	}
	return outlast(ctx, func() error {
		_, err := provider.Up(ctx)
		return err
	})
}

// CheckSchema fails unless PostgreSQL answers and has been migrated. A later release's schema will
// do unless it says otherwise, since old and new processes share it during a rolling upgrade.
func (s *Store) CheckSchema(ctx context.Context) error {
	var stored, oldest int64
	const query = `SELECT max(version_id), (SELECT oldest_format FROM compatibility) FROM ` + goose.DefaultTablename
	err := s.reader.QueryRowContext(ctx, query).Scan(&stored, &oldest)
	const undefinedTable = "42P01"
	if refused, ok := errors.AsType[*pgconn.PgError](err); err != nil && (!ok || refused.Code != undefinedTable) {
		return fmt.Errorf("PostgreSQL: %w", err)
	}
	switch own := Format(); {
	case stored < own:
		return fmt.Errorf("the database has schema %d and this release needs %d: run `coveyd migrate`", stored, own)
	case oldest > own:
		return fmt.Errorf("the database has schema %d, which this release (schema %d) cannot use: upgrade Covey", stored, own)
	}
	return nil
}

// outlast repeats try while it fails for want of a server.
func outlast(ctx context.Context, try func() error) error {
	began := time.Now()
	for {
		err := try()
		if err == nil || !passing(err) {
			return err
		} else if time.Since(began) > outagePatience {
			return fmt.Errorf("%w: %w", ErrClosed, err)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		case <-time.After(min(10*time.Millisecond+time.Since(began)/2, time.Second)):
		}
	}
}

// passing reports whether an error is that of an outage, a fail-over or a clash of transactions.
func passing(err error) bool {
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok {
		const tooManyConnections, readOnly = "53300", "25006"
		class := refused.Code[:min(2, len(refused.Code))]
		return class == "08" || class == "40" || strings.HasPrefix(refused.Code, "57P") ||
			refused.Code == tooManyConnections || refused.Code == readOnly
	}
	_, network := errors.AsType[net.Error](err)
	return network || pgconn.SafeToRetry(err) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}

// unprepared is a statement that the driver prepares.
type unprepared struct {
	on interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
	query string
}

func (u unprepared) ExecContext(ctx context.Context, args ...any) (sql.Result, error) {
	return u.on.ExecContext(ctx, u.query, args...)
}

func (u unprepared) QueryContext(ctx context.Context, args ...any) (*sql.Rows, error) {
	return u.on.QueryContext(ctx, u.query, args...)
}

// patient is a read that waits out an outage for as long as its caller stays.
type patient struct {
	unprepared
	caller context.Context
}

func (p patient) QueryContext(ctx context.Context, args ...any) (result *sql.Rows, err error) {
	err = outlast(p.caller, func() (err error) {
		result, err = p.unprepared.QueryContext(ctx, args...) //nolint:sqlclosecheck,rowserrcheck // they are the caller's
		return err
	})
	return result, err
}
