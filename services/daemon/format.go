package daemon

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/covey-dev/covey/sandbox/host"
	"github.com/covey-dev/covey/services/store"
)

// formatFile, in the data folder, gives the version of each part. It lets a release tell that the
// folder is too new for it without opening anything, since even closing a database writes to it.
const formatFile = "format"

func knownFormats() map[string]int64 {
	return map[string]int64{"log": store.Format(), "snapshots": host.Format}
}

// checkFormats refuses a data folder that a later release has written. It returns the format file's text.
func checkFormats(dir string) ([]byte, error) {
	path := filepath.Join(dir, formatFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot keep state: %w", err)
	}
	var stored map[string]int64
	if err := json.Unmarshal(text, &stored); err != nil {
		return nil, fmt.Errorf("%s is damaged; delete it, unless a newer Covey has used that folder: %w", path, err)
	}
	known := knownFormats()
	for _, part := range slices.Sorted(maps.Keys(stored)) {
		if stored[part] > known[part] {
			return nil, fmt.Errorf("a newer Covey wrote %s (%s: format %d, and this one reads up to %d): upgrade Covey, or set XDG_DATA_HOME to start afresh elsewhere",
				dir, part, stored[part], known[part])
		}
	}
	return text, nil
}

// claimFormats marks a data folder as this release's. The caller holds the daemon's lock, and has
// migrated nothing yet.
func claimFormats(dir string) error {
	stored, err := checkFormats(dir)
	text, _ := json.Marshal(knownFormats())
	if err != nil || bytes.Equal(stored, text) {
		return err
	}
	path := filepath.Join(dir, formatFile)
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
