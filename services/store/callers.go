package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"

	"google.golang.org/protobuf/proto"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// PutCaller stores a job's caller, which must hold no secret, in place of any earlier one.
func (s *Store) PutCaller(ctx context.Context, root string, caller *coveyv1.Caller) error {
	data, err := proto.Marshal(caller)
	if err != nil {
		return err
	}
	sum := sha256.Sum256(data)
	_, err = s.change(ctx, `INSERT INTO callers (root_id, digest, data) VALUES ($1, $2, $3)
		ON CONFLICT (root_id) DO UPDATE SET digest = $2, data = $3`, root, hex.EncodeToString(sum[:]), data)
	return err
}

// CallerVersion names a stored caller's content and its job's tenant.
type CallerVersion struct{ Digest, Tenant string }

// CallerVersion is a cheap way to learn whether a job's caller has changed. It is zero if there is none.
func (s *Store) CallerVersion(ctx context.Context, root string) (v CallerVersion, err error) {
	const query = `SELECT digest, coalesce((SELECT tenant FROM sessions WHERE id = $1), '') FROM callers WHERE root_id = $1`
	err = rows(ctx, s.reader, query, []any{root}, func(row *sql.Rows) (bool, error) { return false, row.Scan(&v.Digest, &v.Tenant) })
	return v, err
}

// Caller returns a job's caller, or nil if it is no longer the one with this digest.
func (s *Store) Caller(ctx context.Context, root, digest string) (caller *coveyv1.Caller, err error) {
	err = rows(ctx, s.reader, `SELECT data FROM callers WHERE root_id = $1 AND digest = $2`, []any{root, digest}, func(row *sql.Rows) (bool, error) {
		caller = &coveyv1.Caller{}
		_, err := decode(row, caller)
		return false, err
	})
	return caller, err
}

// PutCatalogues replaces the lists of models, which go by account.
func (s *Store) PutCatalogues(ctx context.Context, catalogues map[string]*coveyv1.ListModelsResponse) error {
	return s.write(ctx, func(ctx context.Context, t tx) error {
		if err := t.lock(ctx, "catalogues"); err != nil {
			return err
		}
		if _, err := t.exec(ctx, `DELETE FROM catalogues`); err != nil {
			return err
		}
		for account, catalogue := range catalogues {
			data, err := proto.MarshalOptions{}.MarshalAppend([]byte{}, catalogue)
			if err != nil {
				return err
			}
			if _, err := t.exec(ctx, `INSERT INTO catalogues (account, data) VALUES ($1, $2)`, account, data); err != nil {
				return err
			}
		}
		return nil
	})
}

// Catalogue returns an account's models, or else those of the fallback, or else nil.
func (s *Store) Catalogue(ctx context.Context, account, fallback string) (catalogue *coveyv1.ListModelsResponse, err error) {
	const query = `SELECT data FROM catalogues WHERE account IN ($1, $2) ORDER BY account = $2`
	err = rows(ctx, s.reader, query, []any{account, fallback}, func(row *sql.Rows) (bool, error) {
		catalogue = &coveyv1.ListModelsResponse{}
		_, err := decode(row, catalogue)
		return false, err
	})
	return catalogue, err
}
