package enter

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func build() error { return errors.New("namespaces need Linux") }

func relay() error { return build() }

func shield() error { return nil }

func self() string { return os.Args[0] }

func (Limits) impose() error { return nil }

// adoptOrphans cannot be had on macOS: a process whose parent has ended is lost to the keeper.
func adoptOrphans() error { return nil }

func processes() []process {
	table, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	all := make([]process, len(table))
	for i, entry := range table {
		all[i] = process{pid: int(entry.Proc.P_pid), parent: int(entry.Eproc.Ppid)}
	}
	return all
}
