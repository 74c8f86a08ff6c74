package layer

import (
	"bytes"
	"encoding/gob"
	"errors"
	"os"
	"path/filepath"

	"github.com/covey-dev/covey/internal/fileset"
)

// WriteState replaces a small file of state, whole or not at all. A power cut can leave it short.
func WriteState(path string, value any) error {
	return writeState(path, value, func([]string) error { return nil })
}

// CommitState is WriteState for a file that must outlast a power cut.
func CommitState(path string, value any) error { return writeState(path, value, fileset.Flush) }

func writeState(path string, value any, flush func(paths []string) error) error {
	var content bytes.Buffer
	if err := errors.Join(gob.NewEncoder(&content).Encode(value), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(path+".new", content.Bytes(), 0o600), flush([]string{path + ".new"})); err != nil {
		return err
	}
	return errors.Join(os.Rename(path+".new", path), flush([]string{filepath.Dir(path)}))
}

// ReadState reads what WriteState wrote.
func ReadState(path string, value any) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(content)).Decode(value)
}
