package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// masks holds the files that stand in for hidden ones. The Devices step makes it.
const masks = "/dev/.masks"

// Build carries out the plan in the caller's mount namespace. After an error nothing may run there.
func (p Plan) Build() error {
	if len(p.Lent) > 0 {
		return p.buildInContainer()
	}
	trees := make([]int, len(p.Steps))
	for i, step := range p.Steps {
		var err error
		if trees[i], err = p.open(step); err != nil {
			return fmt.Errorf("mount %s: %w", step.Target, err)
		}
	}
	if !p.Open {
		if err := freezeHost(); err != nil {
			return fmt.Errorf("make the disk read-only (this needs Linux 5.12): %w", err)
		}
	}
	var b builder
	for i, step := range p.Steps {
		if err := b.place(step, trees[i]); err != nil {
			return fmt.Errorf("mount %s: %w", step.Target, err)
		}
	}
	for _, folder := range b.unsealed {
		if err := errors.Join(restrict(folder, 0, unix.MOUNT_ATTR_RDONLY), unix.Close(folder)); err != nil {
			return fmt.Errorf("seal a hidden folder: %w", err)
		}
	}
	return nil
}

// noTree stands for the tree of a step that has no source.
const noTree = -1

// open returns a step's source as a mount that is attached nowhere yet.
func (p Plan) open(step Step) (tree int, err error) {
	switch step.Kind {
	case Bind:
		if tree, err = clone(step.Sources[0]); err != nil && step.Optional {
			return noTree, nil
		}
	case Overlay:
		if err = overlay(step, p.Stage); err == nil {
			tree, err = clone(p.Stage)
		} else if step.Optional {
			tree, err = clone(step.Upper)
		}
	case Devices:
		return clone("/dev")
	default:
		return noTree, nil
	}
	if err != nil {
		return noTree, err
	}
	attributes := uint64(unix.MOUNT_ATTR_NODEV | unix.MOUNT_ATTR_NOSUID)
	if step.ReadOnly {
		attributes |= unix.MOUNT_ATTR_RDONLY
	}
	return tree, restrict(tree, unix.AT_RECURSIVE, attributes)
}

func clone(path string) (int, error) {
	tree, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return noTree, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return tree, nil
}

func attach(tree int, target string) error {
	return unix.MoveMount(tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func restrict(mount int, flags uint, attributes uint64) error {
	return unix.MountSetattr(mount, "", unix.AT_EMPTY_PATH|flags, restriction(attributes))
}

// restriction also stops the host's later mounts from appearing, since they would be writable.
func restriction(attributes uint64) *unix.MountAttr {
	return &unix.MountAttr{Attr_set: attributes, Propagation: unix.MS_PRIVATE}
}

// freezeHost leaves only /proc writable. Steps cover its dangerous parts.
func freezeHost() error {
	return errors.Join(
		unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, restriction(unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV)),
		unix.MountSetattr(unix.AT_FDCWD, "/proc", 0, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}),
	)
}

type builder struct {
	// unsealed holds the mounts that stay writable until later steps have made their targets.
	unsealed []int
	masked   int
}

func (b *builder) place(step Step, tree int) error {
	switch step.Kind {
	case Mask, Deny:
		return b.mask(step)
	case Memory:
		return memory(step.Target)
	case Devices:
		return b.devices(tree)
	}
	if tree == noTree {
		return nil
	}
	if err := makeTarget(step.Target, tree); err != nil {
		return err
	}
	return errors.Join(attach(tree, step.Target), unix.Close(tree))
}

func makeTarget(target string, tree int) error {
	if _, err := os.Lstat(target); err == nil {
		return nil
	}
	var source unix.Stat_t
	if err := unix.Fstat(tree, &source); err != nil {
		return err
	}
	if source.Mode&unix.S_IFMT == unix.S_IFDIR {
		return os.MkdirAll(target, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	return unix.Mknod(target, unix.S_IFREG|0o644, 0)
}

func memory(target string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	return unix.Mount("tmpfs", target, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=0700,size=25%")
}

// empty covers a folder with one that Build seals at its end.
func (b *builder) empty(target string) error {
	if err := unix.Mount("tmpfs", target, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=0755"); err != nil {
		return err
	}
	folder, err := unix.Open(target, unix.O_PATH|unix.O_CLOEXEC, 0)
	b.unsealed = append(b.unsealed, folder)
	return err
}

func (b *builder) mask(step Step) error {
	info, err := os.Stat(step.Target)
	if err != nil {
		return nil // What cannot be reached with capabilities cannot be reached without.
	}
	if info.IsDir() {
		return b.empty(step.Target)
	}
	b.masked++
	file, mode := filepath.Join(masks, strconv.Itoa(b.masked)), fs.FileMode(0o400)
	if step.Kind == Deny {
		mode = 0
	}
	if err := os.WriteFile(file, step.Content, mode); err != nil {
		return err
	}
	tree, err := clone(file)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return errors.Join(
		restrict(tree, 0, unix.MOUNT_ATTR_RDONLY),
		unix.MoveMount(tree, "", unix.AT_FDCWD, step.Target, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS),
	)
}

// devices builds /dev out of the host's, which it is given as a tree.
func (b *builder) devices(host int) error {
	defer unix.Close(host)
	// Read-only keeps the owner of the host's devices from changing their modes.
	if err := errors.Join(restrict(host, 0, unix.MOUNT_ATTR_RDONLY), attach(host, "/dev"), b.empty("/dev")); err != nil {
		return err
	}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		device, err := unix.OpenTree(host, name, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if err := b.place(Step{Target: "/dev/" + name}, device); err != nil {
			return err
		}
	}
	return errors.Join(
		os.Symlink("/proc/self/fd", "/dev/fd"),
		os.Symlink("/proc/self/fd/0", "/dev/stdin"),
		os.Symlink("/proc/self/fd/1", "/dev/stdout"),
		os.Symlink("/proc/self/fd/2", "/dev/stderr"),
		os.Symlink("pts/ptmx", "/dev/ptmx"),
		os.Mkdir(masks, 0o700),
		os.Mkdir("/dev/pts", 0o755),
		unix.Mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=620"),
		memory("/dev/shm"),
	)
}
