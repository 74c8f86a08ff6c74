// Package store keeps the event log, the subagent queue and approvals in SQLite or PostgreSQL,
// with one set of queries.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"sync"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the "sqlite" driver
)

//go:embed migrations
var migrations embed.FS

// Store is safe for concurrent use. A write that has returned is on disk.
type Store struct {
	reader, writer *pool
	writes         chan write
	closing        chan struct{}
	closed         sync.WaitGroup
}

// OpenSQLite opens the database in a file, creating or migrating it as needed.
func OpenSQLite(ctx context.Context, path string) (*Store, error) {
	open := func(connections int, query string) (*pool, error) {
		db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(30000)&" + query}).String())
		if err != nil {
			return nil, err
		}
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
		return &pool{DB: db}, nil
	}
	writer, err := open(2, "_pragma=journal_mode(wal)&_pragma=synchronous(full)&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	if err := migrate(ctx, goose.DialectSQLite3, writer.DB); err != nil {
		return nil, errors.Join(fmt.Errorf("open the event log %s: %w", path, err), writer.Close())
	}
	reader, err := open(4, "_pragma=query_only(1)")
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	s := &Store{reader: reader, writer: writer, writes: make(chan write), closing: make(chan struct{})}
	s.closed.Go(s.commitLoop)
	return s, nil
}

// Format is the version of the database that this release writes: the number of its last migration.
func Format() int64 {
	files, _ := migrations.ReadDir("migrations")
	number, _ := goose.NumericComponent(files[len(files)-1].Name()) // goose refuses to migrate if it has none
	return number
}

func migrator(dialect goose.Dialect, db *sql.DB, options ...goose.ProviderOption) (*goose.Provider, error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(dialect, db, files, options...)
}

func migrate(ctx context.Context, dialect goose.Dialect, db *sql.DB) error {
	provider, err := migrator(dialect, db)
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	switch {
	case err != nil:
		return err
	case stored > known:
		return fmt.Errorf("its format is version %d and this Covey knows only up to %d; upgrade Covey", stored, known)
	case stored < known:
		_, err = provider.Up(ctx)
	}
	return err
}

// Close waits for the write in hand, and refuses later ones.
func (s *Store) Close() error {
	close(s.closing)
	s.closed.Wait()
	return errors.Join(s.reader.Close(), s.writer.Close())
}

// pool prepares each statement once.
type pool struct {
	*sql.DB
	// shared marks PostgreSQL: other processes write too, and the driver keeps the statements.
	shared     bool
	statements sync.Map
}

func (p *pool) statement(ctx context.Context, query string) (statement, error) {
	if p.shared {
		return patient{unprepared{p.DB, query}, ctx}, nil
	}
	return p.prepare(ctx, query)
}

func (p *pool) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	if known, ok := p.statements.Load(query); ok {
		return known.(*sql.Stmt), nil
	}
	prepared, err := p.PrepareContext(ctx, query)
	if err == nil {
		p.statements.Store(query, prepared)
	}
	return prepared, err
}

// rows passes each row of a query to visit, until that returns false.
func rows(ctx context.Context, from preparer, query string, args []any, visit func(*sql.Rows) (bool, error)) error {
	statement, err := from.statement(ctx, query)
	if err != nil {
		return err
	}
	// Queries are short, and a context that can end costs the driver a goroutine for each.
	result, err := statement.QueryContext(context.WithoutCancel(ctx), args...)
	if err != nil {
		return err
	}
	defer result.Close()
	for result.Next() {
		if more, err := visit(result); err != nil || !more {
			return err
		}
	}
	return result.Err()
}

// column returns the values of a query with one column.
func column[T any](ctx context.Context, from preparer, query string, args ...any) ([]T, error) {
	var values []T
	err := rows(ctx, from, query, args, func(row *sql.Rows) (bool, error) {
		var value T
		err := row.Scan(&value)
		values = append(values, value)
		return true, err
	})
	return values, err
}

type preparer interface {
	statement(ctx context.Context, query string) (statement, error)
}

type statement interface {
	ExecContext(ctx context.Context, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, args ...any) (*sql.Rows, error)
}
