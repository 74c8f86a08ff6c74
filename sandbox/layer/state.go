package layer

import (
	"bytes"
	"encoding/gob"
	"errors"
	"os"
	"path/filepath"
)

// WriteState replaces a small file of state, whole or not at all.
func WriteState(path string, value any) error {
	var content bytes.Buffer
	if err := errors.Join(gob.NewEncoder(&content).Encode(value), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", content.Bytes(), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// ReadState reads what WriteState wrote.
func ReadState(path string, value any) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(content)).Decode(value)
}
