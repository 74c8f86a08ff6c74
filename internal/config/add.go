package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tailscale/hujson"
)

// AddMCPServer adds a server to a folder's covey.json or covey.jsonc, and returns that file. It keeps
// the file's comments, and leaves a file that is broken as it is.
func AddMCPServer(folder, name string, server MCPServer) (path string, _ error) {
	if path = filepath.Join(folder, "covey.jsonc"); !isFile(path) {
		path = filepath.Join(folder, "covey.json")
	}
	text, err := readText(path)
	if err != nil && !missing(err) {
		return "", err
	}
	root, err := new(loader).parseJSONC(path, text)
	if err != nil {
		return "", err
	} else if cmp.Or(root.get("mcp", name), root.get("mcp", "servers", name), root.get("mcpServers", name)) != nil {
		return "", fmt.Errorf("%s has a server named %q already", printable(path), name)
	}
	if hujson.Extra(text + "\n").IsValid() { // nothing but comments
		text += "\n{\n}"
	}
	change := map[string]any{"op": "add", "path": "/mcp/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(name), "value": server}
	if !root.get("mcp").is(objectKind) {
		change["path"], change["value"] = "/mcp", map[string]MCPServer{name: server}
	}
	patch, err := json.MarshalIndent([]any{change}, "", "\t")
	if err != nil {
		return "", err
	}
	file, err := hujson.Parse([]byte(text + "\n"))
	if err == nil {
		err = file.Patch(patch)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", printable(path), err)
	}
	file.Format()
	return path, replaceFile(path, file.Pack())
}

// replaceFile writes a file in one step. It keeps a link and a mode; a new file, which may hold secrets, is private.
func replaceFile(path string, content []byte) error {
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
		mode = info.Mode().Perm()
	}
	return WriteFile(path, content, mode)
}

// WriteFile makes a file and its folders, or replaces the file, in one step.
func WriteFile(path string, content []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".covey-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
