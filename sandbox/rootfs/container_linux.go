package rootfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// shelf holds each step's source, under its number, from when the loans are returned until it is placed.
const shelf = "/.covey/shelf"

// buildInContainer uses only mount(2), since gVisor lacks some of the newer calls. It returns the loans
// before it looks at any target, because the agent may have put links on the way to one.
func (p Plan) buildInContainer() error {
	if err := memory(shelf); err != nil {
		return fmt.Errorf("mount %s (the container needs SYS_ADMIN, and no AppArmor profile that bars it): %w", shelf, err)
	}
	shelved := func(i int) string { return filepath.Join(shelf, strconv.Itoa(i)) }
	for i, step := range p.Steps {
		if err := shelve(step, shelved(i)); err != nil {
			return fmt.Errorf("mount %s: %w", step.Target, err)
		}
	}
	if err := detach(p.Lent...); err != nil {
		return err
	}
	var b builder
	for i, step := range p.Steps {
		if err := b.placeShelved(step, shelved(i)); err != nil {
			return fmt.Errorf("mount %s: %w", step.Target, err)
		}
	}
	for _, folder := range b.unsealed {
		if err := errors.Join(remount(folder, true), unix.Close(folder)); err != nil {
			return fmt.Errorf("seal a hidden folder: %w", err)
		}
	}
	return detach(shelf)
}

func detach(mounts ...string) error {
	for _, mount := range mounts {
		if err := unix.Unmount(mount, unix.MNT_DETACH); err != nil {
			return fmt.Errorf("unmount %s: %w", mount, err)
		}
	}
	return nil
}

func shelve(step Step, place string) (err error) {
	switch step.Kind {
	case Bind:
		// What is mounted inside a source would stay writable, so a read-only one comes without.
		err = bind(step.Sources[0], place, !step.ReadOnly)
	case Overlay:
		if err = cmp.Or(os.Mkdir(place, 0o700), overlay(step, place)); err != nil && step.Optional {
			err = bind(step.Upper, place, false)
		}
	case Mask:
		err = cmp.Or(os.WriteFile(place, step.Content, 0o400), bind(place, place, false))
	case Deny:
		err = cmp.Or(os.WriteFile(place, nil, 0), bind(place, place, false))
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return holding(place, func(mount int) error { return remount(mount, step.ReadOnly || step.Kind == Mask || step.Kind == Deny) })
}

func (b *builder) placeShelved(step Step, shelved string) error {
	switch step.Kind {
	case Bind, Overlay:
		return bind(shelved, step.Target, true)
	case Mask, Deny:
		if info, err := os.Stat(step.Target); err != nil {
			return nil
		} else if info.IsDir() {
			return b.empty(step.Target)
		}
		return unix.Mount(shelved, step.Target, "", unix.MS_BIND, "")
	case Memory:
		return memory(step.Target)
	case Folder:
		return cmp.Or(os.MkdirAll(step.Target, 0o755), os.Chown(step.Target, os.Getuid(), os.Getgid()))
	case Link:
		_, _ = os.MkdirAll(filepath.Dir(step.Target), 0o755), os.Symlink(string(step.Content), step.Target)
	case File:
		_, _ = os.MkdirAll(filepath.Dir(step.Target), 0o755), os.WriteFile(step.Target, step.Content, 0o600)
	}
	return nil // The engine has made the devices.
}

// holding opens a path, but not what a link there leads to.
func holding(path string, use func(fd int) error) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	return use(fd)
}

func nameOf(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func bind(source, target string, recursive bool) error {
	flags := uintptr(unix.MS_BIND)
	if recursive {
		flags |= unix.MS_REC
	}
	return holding(source, func(from int) error {
		if err := makeTarget(target, from); err != nil {
			return err
		}
		return holding(target, func(to int) error { return unix.Mount(nameOf(from), nameOf(to), "", flags, "") })
	})
}

// remount adds restrictions to a mount. It must repeat those that the mount has.
func remount(mount int, readOnly bool) error {
	var stat unix.Statfs_t
	if err := unix.Fstatfs(mount, &stat); err != nil {
		return err
	}
	flags := uintptr(stat.Flags)&(unix.MS_RDONLY|unix.MS_NOEXEC) | unix.MS_NOSUID | unix.MS_NODEV
	if readOnly {
		flags |= unix.MS_RDONLY
	}
	return unix.Mount("", nameOf(mount), "", unix.MS_BIND|unix.MS_REMOUNT|flags, "")
}
