package config

import (
	"fmt"
	"os"
	"syscall"
)

// CheckRoom returns an error if the disk that holds DataDir has less than a megabyte left.
func (e Env) CheckRoom() error {
	var disk syscall.Statfs_t
	if syscall.Statfs(e.DataDir(), &disk) != nil || disk.Blocks == 0 { // Some file systems give no size.
		return nil
	}
	free := disk.Bavail
	if os.Geteuid() == 0 {
		free = disk.Bfree
	}
	if free*uint64(disk.Bsize) >= 1<<20 {
		return nil
	}
	return fmt.Errorf("the disk that holds %s is full", e.DataDir())
}
