package tree

import (
	"bytes"
	"os"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

// maxRulesSize is the size past which git, too, disregards an ignore file.
const maxRulesSize = 100 << 20

// readFile returns nothing for what is not a readable regular file of at most limit bytes.
func readFile(path string, limit int64) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if absent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return nil, err
	}
	content := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = content.ReadFrom(f)
	return content.Bytes(), err
}

// A source is a file outside the listing, such as git's index, whose changes are found by stat.
// The zero source stands for an empty file.
type source struct {
	status Status
	sum    uint64
}

// poll returns the content of the file at path if it differs from what poll last found, through
// links. A file that is missing, unreadable or longer than limit counts as empty.
func (s *source) poll(path string, limit int64) (content []byte, changed bool, err error) {
	var st unix.Stat_t
	var status Status
	if now := time.Now(); unix.Stat(path, &st) == nil {
		status = StatusOf(&st, now)
	}
	if s.status.proves(status) {
		return nil, false, nil
	}
	if content, err = readFile(path, limit); err != nil {
		return nil, false, err
	}
	old := s.sum
	s.status, s.sum = status, xxhash.Sum64(content)^xxhash.Sum64(nil)
	return content, s.sum != old, nil
}
