package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// ErrUnknownToken says that no API token has the id or the hash.
var ErrUnknownToken = errors.New("no such token")

const selectTokens = `SELECT tenant, id, name, role, creator, created, expires FROM tokens`

// AddToken stores an API token under the hash of its secret.
func (s *Store) AddToken(ctx context.Context, tenant, hash string, token *coveyv1.Token) error {
	_, err := s.change(ctx, `INSERT INTO tokens (id, hash, tenant, name, role, creator, created, expires) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		token.GetId(), hash, tenant, token.GetName(), int32(token.GetRole()), token.GetCreator(),
		token.GetCreated().AsTime().UnixMicro(), token.GetExpires().AsTime().UnixMicro())
	return err
}

// Token finds a token by its hash, even if it has expired.
func (s *Store) Token(ctx context.Context, hash string) (tenant string, token *coveyv1.Token, err error) {
	err = rows(ctx, s.reader, selectTokens+` WHERE hash = $1`, []any{hash}, func(row *sql.Rows) (_ bool, err error) {
		tenant, token, err = scanToken(row)
		return false, err
	})
	if err == nil && token == nil {
		err = ErrUnknownToken
	}
	return tenant, token, err
}

// Tokens lists a tenant's tokens, oldest first.
func (s *Store) Tokens(ctx context.Context, tenant string) (tokens []*coveyv1.Token, err error) {
	err = rows(ctx, s.reader, selectTokens+` WHERE tenant = $1 ORDER BY created`, []any{tenant}, func(row *sql.Rows) (bool, error) {
		_, token, err := scanToken(row)
		tokens = append(tokens, token)
		return true, err
	})
	return tokens, err
}

func scanToken(row *sql.Rows) (tenant string, t *coveyv1.Token, err error) {
	var created, expires int64
	t = &coveyv1.Token{}
	err = row.Scan(&tenant, &t.Id, &t.Name, &t.Role, &t.Creator, &created, &expires)
	t.Created, t.Expires = timestamppb.New(time.UnixMicro(created)), timestamppb.New(time.UnixMicro(expires))
	return tenant, t, err
}

// RevokeToken removes one of a tenant's tokens.
func (s *Store) RevokeToken(ctx context.Context, tenant, id string) error {
	changed, err := s.change(ctx, `DELETE FROM tokens WHERE tenant = $1 AND id = $2`, tenant, id)
	if err == nil && changed == 0 {
		return ErrUnknownToken
	}
	return err
}
