package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 4 << 20
	maxDepth     = 64
)

// readText reads a file however an editor saved it: with a byte-order mark, or any line ending.
func readText(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s: not a regular file", printable(path))
	case info.Size() > maxFileBytes:
		return "", fmt.Errorf("%s: larger than the limit of %d MiB", printable(path), maxFileBytes>>20)
	}
	data, err := os.ReadFile(path)
	return plainText(string(data)), err
}

func plainText(raw string) string {
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), raw) // these decoders never fail
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// within gives path relative to dir, if it lies there.
func within(dir, path string) (rel string, ok bool) {
	rel, err := filepath.Rel(dir, path)
	return rel, err == nil && filepath.IsLocal(rel)
}

// expandHome replaces a leading ~ or $HOME.
func expandHome(path, home string) string {
	first, _, _ := strings.Cut(path, "/")
	if home != "" && (first == "~" || first == "$HOME") {
		return filepath.Clean(home) + path[len(first):]
	}
	return path
}

// locate makes a path from a file absolute.
func locate(path, dir, home string) string {
	if path = expandHome(path, home); filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
