// Package auth keeps providers' credentials in a file that only the user can read, and reads
// those that OpenCode has saved.
package auth

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"syscall"

	"github.com/covey-dev/covey/internal/config"
)

// Credential is one provider's entry, in OpenCode's format.
type Credential struct {
	// Type is api, oauth or wellknown.
	Type          string            `json:"type"`
	Key           string            `json:"key,omitempty"`
	Refresh       string            `json:"refresh,omitempty"`
	EnterpriseURL string            `json:"enterpriseUrl,omitempty"`
	Metadata      map[string]string `json:"metadata,omitempty"`
	// Source is the file or variable that holds it.
	Source string `json:"-"`
}

// Secret is the key to send to a provider, or "" for a login that only OpenCode can use.
func (c Credential) Secret(provider string) string {
	switch {
	case c.Type == "api":
		return c.Key
	case c.Type == "oauth" && provider == "github-copilot":
		return c.Refresh
	}
	return ""
}

// Path is the file that Save writes.
func Path(env config.Env) string { return filepath.Join(env.DataDir(), "auth.json") }

// Load returns the saved credentials by provider: Covey's own over OpenCode's.
func Load(env config.Env) (map[string]Credential, error) {
	all, err := readOpenCode(env)
	if err != nil {
		return nil, err
	}
	own, err := read(Path(env))
	maps.Copy(all, own)
	return all, err
}

// Save stores a provider's key.
func Save(env config.Env, provider, key string) error {
	return update(env, func(own map[string]Credential) error {
		own[provider] = Credential{Type: "api", Key: key}
		return nil
	})
}

// Remove forgets a provider's key. It never changes OpenCode's file.
func Remove(env config.Env, provider string) error {
	return update(env, func(own map[string]Credential) error {
		if _, ok := own[provider]; !ok {
			return fmt.Errorf("%s holds no key for %q", Path(env), provider)
		}
		delete(own, provider)
		return nil
	})
}

// update replaces the file in one step, under a lock on its folder.
func update(env config.Env, change func(map[string]Credential) error) error {
	if err := os.MkdirAll(env.DataDir(), 0o700); err != nil {
		return err
	}
	dir, err := os.Open(env.DataDir())
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	own, err := read(Path(env))
	if err != nil {
		return err
	}
	if err := change(own); err != nil {
		return err
	}
	content, err := json.Marshal(own)
	if err != nil {
		return err
	}
	return config.WriteFile(Path(env), append(content, '\n'), 0o600)
}

func readOpenCode(env config.Env) (map[string]Credential, error) {
	const variable = "OPENCODE_AUTH_CONTENT"
	if content := env.Get(variable); content != "" {
		return parse(variable, []byte(content))
	}
	return read(filepath.Join(filepath.Dir(env.DataDir()), "opencode", "auth.json"))
}

func read(path string) (map[string]Credential, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return parse(path, data)
}

func parse(source string, data []byte) (map[string]Credential, error) {
	text := string(bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff"))))
	var parsed map[string]Credential
	if json.Unmarshal([]byte(cmp.Or(text, "{}")), &parsed) != nil {
		// The parser's message could quote a key.
		return nil, fmt.Errorf("%s is not a JSON object of credentials: mend or remove it", source)
	}
	all := make(map[string]Credential, len(parsed))
	for provider, credential := range parsed {
		credential.Source = source
		all[provider] = credential
	}
	return all, nil
}
