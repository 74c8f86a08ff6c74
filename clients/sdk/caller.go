package sdk

import (
	"encoding/json"
	"fmt"
	"sync"
	"syscall"
	"unicode/utf8"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

var umask = sync.OnceValue(func() uint32 {
	mask := syscall.Umask(0)
	syscall.Umask(mask)
	return uint32(mask)
})

// NewCaller packs what a job takes from its client. dir is absolute, with links resolved.
func NewCaller(dir string, env config.Env, cfg *config.Config) (*coveyv1.Caller, error) {
	if !utf8.ValidString(dir) {
		return nil, fmt.Errorf("the path of the folder %q is not UTF-8", dir)
	}
	encoded, err := json.Marshal(cfg)
	if err != nil {
		return nil, err
	}
	caller := &coveyv1.Caller{Directory: dir, Config: encoded, Umask: umask()}
	for _, pair := range env {
		caller.Environment = append(caller.Environment, []byte(pair))
	}
	return caller, nil
}
