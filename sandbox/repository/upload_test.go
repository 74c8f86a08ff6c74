package repository

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"gocloud.dev/blob/memblob"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/bucket"
	"github.com/covey-dev/covey/sandbox/layer"
)

func TestAnEndlessUploadIsRefusedAndLeavesNothing(t *testing.T) {
	for want, nth := range map[string]func(int) *coveyv1.Piece{
		"over the limit of 16 GB": func(int) *coveyv1.Piece { return &coveyv1.Piece{Data: make([]byte, 1<<20)} },
		"more contents":           func(i int) *coveyv1.Piece { return &coveyv1.Piece{Hash: fmt.Sprint(i)} },
	} {
		dir, sent := t.TempDir(), 0
		r := &Repository{
			Tenant: bucket.Top(memblob.OpenBucket(nil)), Key: "key", Dir: dir + "/history",
			Pool: layer.Pool{Dir: dir + "/layers", Temp: dir + "/temp"}, Env: config.Env{"PATH=" + os.Getenv("PATH")},
		}
		_, err := r.upload(t.Context(), &coveyv1.Workspace{}, func() (*coveyv1.Piece, error) { sent++; return nth(sent), nil }, 4<<20)
		if left, _ := os.ReadDir(r.Pool.Temp); !strings.Contains(fmt.Sprint(err), want) || sent > 5 || len(left) > 0 {
			t.Errorf("want %q, got %v after %d pieces, leaving %v", want, err, sent, left)
		}
	}
}
