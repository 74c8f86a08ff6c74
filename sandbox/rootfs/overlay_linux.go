package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// overlay mounts a step's layers on target.
//
// The kernel takes one page of options, split at colons and commas. So each folder is named by the
// number of a descriptor, relative to /proc/self/fd: any path fits, and so does the deepest stack.
func overlay(step Step, target string) error {
	folders := step.Sources
	if step.Upper != "" {
		folders = append([]string{step.Upper, step.Work}, folders...)
	}
	names := make([]string, len(folders))
	for i, folder := range folders {
		fd, err := unix.Open(folder, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return &fs.PathError{Op: "open", Path: folder, Err: err}
		}
		defer unix.Close(fd)
		names[i] = strconv.Itoa(fd)
	}
	options := "userxattr,index=off,"
	if step.Upper != "" {
		// Without volatile, unmounting flushes the whole file system that holds Upper. Writes reach
		// Upper at once either way, so no killed process loses any.
		options += fmt.Sprintf("volatile,upperdir=%s,workdir=%s,", names[0], names[1])
		names = names[2:]
		if err := unmark(step.Work); err != nil {
			return err
		}
	}
	if err := unix.Chdir("/proc/self/fd"); err != nil {
		return err
	}
	if err := unix.Mount("overlay", target, "overlay", 0, options+"lowerdir="+strings.Join(names, ":")); err != nil {
		return fmt.Errorf("overlay: %w", err)
	}
	if step.Upper != "" {
		// The kernel's folder has mode 0, which would keep its owner from deleting it. Where the
		// kernel could not make it, the overlay is read-only, and this reports that too.
		if err := errors.Join(unmark(step.Work), os.Chmod(filepath.Join(step.Work, "work"), 0o700)); err != nil {
			return err
		}
	}
	return nil
}

// unmark removes what a volatile overlay leaves to forbid a second mount.
func unmark(work string) error { return os.RemoveAll(filepath.Join(work, "work", "incompat")) }
