package login

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/covey-dev/covey/internal/config"
)

// logins go by server.
type logins map[string]*Login

func key(server string) string {
	return strings.TrimSuffix(strings.TrimRight(strings.ToLower(server), "/"), ":443")
}

// path lies in the folder that sandboxes hide.
func path(env config.Env) string { return filepath.Join(env.DataDir(), "logins.json") }

// Save keeps a login for a server, in place of any other.
func Save(env config.Env, server string, l *Login) error {
	return update(env, func(saved logins) error {
		saved[key(server)] = l
		return nil
	})
}

// Forget removes a server's login, and says whether there was one.
func Forget(env config.Env, server string) (found bool, err error) {
	err = update(env, func(saved logins) error {
		_, found = saved[key(server)]
		delete(saved, key(server))
		return nil
	})
	return found, err
}

func load(env config.Env) (logins, error) {
	saved := logins{}
	content, err := os.ReadFile(path(env))
	if errors.Is(err, fs.ErrNotExist) {
		return saved, nil
	} else if err == nil && (json.Unmarshal(content, &saved) != nil || saved == nil) {
		err = fmt.Errorf("%s is damaged: delete it, and use `covey login`", path(env))
	}
	return saved, err
}

func update(env config.Env, change func(logins) error) error {
	if err := os.MkdirAll(env.DataDir(), 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(path(env)+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	saved, err := load(env)
	if err == nil {
		err = change(saved)
	}
	if err != nil {
		return err
	}
	content, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	return config.WriteFile(path(env), content, 0o600)
}
