package output

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Spill is the folder that keeps long output.
type Spill struct {
	Folder string
	// MaxBytes bounds one file. The default is 64 MiB.
	MaxBytes int64
}

const (
	spillPrefix = "output-"
	// The folder keeps its newest files: so many, and no more bytes than so many full ones.
	keptFiles     = 200
	keptFullFiles = 4
)

func (s Spill) maxBytes() int64 { return cmp.Or(s.MaxBytes, 64<<20) }

func (s Spill) create() (*os.File, error) {
	s.prune()
	// The names sort by age.
	return os.CreateTemp(s.Folder, spillPrefix+strconv.FormatInt(time.Now().UnixMicro(), 36)+"-*.txt")
}

func (s Spill) prune() {
	entries, _ := os.ReadDir(s.Folder)
	var files, size int64
	for _, entry := range slices.Backward(entries) {
		info, err := entry.Info()
		if err != nil || !strings.HasPrefix(entry.Name(), spillPrefix) {
			continue
		}
		if files, size = files+1, size+info.Size(); files >= keptFiles || size > keptFullFiles*s.maxBytes() {
			_ = os.Remove(filepath.Join(s.Folder, entry.Name()))
		}
	}
}
