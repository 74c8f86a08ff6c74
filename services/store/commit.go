package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"syscall"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const maxBatch = 256

// ErrClosed is the error of a write that comes after Close.
var ErrClosed = errors.New("the event log is closed")

// tx is the transaction that a batch of writes shares.
type tx struct {
	*sql.Tx
	pool *pool
}

func (t tx) statement(ctx context.Context, query string) (statement, error) {
	if t.pool.shared {
		return unprepared{t.Tx, query}, nil
	}
	prepared, err := t.pool.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	return t.StmtContext(ctx, prepared), nil
}

// lock makes the transactions that name one key take turns. SQLite's all do so anyway.
func (t tx) lock(ctx context.Context, key string) (err error) {
	if t.pool.shared {
		_, err = t.exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, key)
	}
	return err
}

// exec returns the number of rows changed.
func (t tx) exec(ctx context.Context, query string, args ...any) (int64, error) {
	statement, err := t.statement(ctx, query)
	if err != nil {
		return 0, err
	}
	result, err := statement.ExecContext(ctx, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

type write struct {
	do   func(context.Context, tx) error
	done chan error
}

// write runs do in a transaction, perhaps more than once, and returns when that has committed.
// On SQLite, writes that come together share one commit, so many agents do not queue for the disk.
// PostgreSQL groups commits itself, and batches from several processes would deadlock.
func (s *Store) write(ctx context.Context, do func(context.Context, tx) error) error {
	w := write{do, make(chan error, 1)}
	if s.writer.shared {
		return outlast(ctx, func() error { return s.commit(w) })
	}
	select {
	case s.writes <- w:
		err := <-w.done
		if failure, ok := errors.AsType[*sqlite.Error](err); ok && (failure.Code() == sqlite3.SQLITE_FULL || failure.Code() == sqlite3.SQLITE_IOERR_SHMSIZE) {
			return fmt.Errorf("cannot write the event log: %w", syscall.ENOSPC)
		}
		return err
	case <-s.closing:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// change is a write of one statement. It returns the number of rows changed.
func (s *Store) change(ctx context.Context, query string, args ...any) (changed int64, err error) {
	err = s.write(ctx, func(ctx context.Context, t tx) (err error) {
		changed, err = t.exec(ctx, query, args...)
		return err
	})
	return changed, err
}

func (s *Store) commitLoop() {
	for {
		var batch []write
		select {
		case w := <-s.writes:
			batch = append(batch, w)
		case <-s.closing:
			return
		}
		for more := true; more && len(batch) < maxBatch; {
			select {
			case w := <-s.writes:
				batch = append(batch, w)
			default:
				more = false
			}
		}
		err := s.commit(batch...)
		for _, w := range batch {
			if err != nil && len(batch) > 1 {
				w.done <- s.commit(w) // one write's failure is not the others'
			} else {
				w.done <- err
			}
		}
	}
}

func (s *Store) commit(batch ...write) error {
	ctx := context.Background()
	begun, err := s.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	for _, w := range batch {
		if err := w.do(ctx, tx{begun, s.writer}); err != nil {
			_ = begun.Rollback() // the first error is the one that matters
			return err
		}
	}
	return begun.Commit()
}
