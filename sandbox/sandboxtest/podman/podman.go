// Package podman gives tests a container engine of their own: podman with runc, run by an ordinary
// user, with no network of its making and one small image. It is used only if COVEY_TEST_CLUSTER=1.
// A user other than root needs a range of ids in /etc/subuid and /etc/subgid.
package podman

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const folderVariable = "COVEY_TEST_PODMAN"

// Folder holds the engine's files, and is removed after the tests.
func Folder() string { return os.Getenv(folderVariable) }

// Need skips a test unless it was asked for.
func Need(t *testing.T) {
	if Folder() == "" {
		t.Skip("needs podman and more: run .ci/install-deploy, and set COVEY_TEST_CLUSTER=1")
	}
}

// descend lets root become an ordinary user with a range of ids, in namespaces that end with the tests.
// Remounting with bind changes this namespace alone.
const descend = `
for mount in $(findmnt -nl -t cgroup,cgroup2 -o TARGET); do mount -o remount,bind,ro "$mount"; done
echo nobody:200000:65536 > "$HOME/ids"
mount --bind "$HOME/ids" /etc/subuid
mount --bind "$HOME/ids" /etc/subgid
chown -R nobody: "$HOME"
setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"
exit`

// Enter is called first in TestMain. If the tests were asked for, it runs them anew with settings that
// keep podman to a temporary folder, and exits. If COVEY_TEST_BIN is set, Folder gets these of its programs.
func Enter(programs ...string) {
	if os.Getenv("COVEY_TEST_CLUSTER") != "1" || Folder() != "" {
		return
	}
	if err := rerun(programs); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func rerun(programs []string) error {
	folder, err := os.MkdirTemp("/var/tmp", "covey-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	err = errors.Join(copyProgram("/proc/self/exe", folder+"/test"), configure(folder), os.Chmod(folder, 0o755))
	for _, name := range programs {
		if bin := os.Getenv("COVEY_TEST_BIN"); bin != "" {
			err = errors.Join(err, copyProgram(filepath.Join(bin, name), filepath.Join(folder, name)))
		}
	}
	if err != nil {
		return err
	}
	arguments := slices.DeleteFunc(os.Args[1:], func(flag string) bool { return strings.HasPrefix(flag, "-test.testlogfile") })
	arguments = append([]string{folder + "/test"}, arguments...)
	if os.Getuid() == 0 {
		arguments = append([]string{"unshare", "--mount", "--propagation=private", "--pid", "--kill-child", "--mount-proc", "sh", "-ec", descend, "sh"}, arguments...)
	}
	env := []string{
		folderVariable + "=" + folder, "HOME=" + folder, "XDG_RUNTIME_DIR=" + folder + "/run", "TMPDIR=" + folder + "/tmp",
		"PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin",
	}
	tests := exec.Command(arguments[0], arguments[1:]...)
	tests.Dir, tests.Env, tests.Stdout, tests.Stderr = folder, env, os.Stdout, os.Stderr
	err = tests.Run()
	if os.Getuid() != 0 {
		release(folder, env)
	}
	return err
}

func copyProgram(from, to string) error {
	program, err := os.ReadFile(from)
	return errors.Join(err, os.WriteFile(to, program, 0o755))
}

// release removes the files that the user's other ids own, and ends the process that podman leaves.
func release(folder string, env []string) {
	remove := exec.Command("podman", "unshare", "rm", "-rf", folder+"/.local")
	remove.Env = env
	_ = remove.Run()
	text, _ := os.ReadFile(folder + "/run/libpod/tmp/pause.pid")
	if pid, _ := strconv.Atoi(string(text)); pid > 1 {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

func configure(folder string) error {
	settings := filepath.Join(folder, ".config/containers")
	return errors.Join(
		os.MkdirAll(settings, 0o755), os.Mkdir(folder+"/run", 0o700), os.Mkdir(folder+"/tmp", 0o700),
		os.WriteFile(settings+"/storage.conf", []byte("[storage]\ndriver = \"vfs\"\n"), 0o644),
		os.WriteFile(settings+"/registries.conf", []byte("[[registry]]\nlocation = \"127.0.0.1\"\ninsecure = true\n"), 0o644),
		os.WriteFile(settings+"/containers.conf", []byte("[engine]\nruntime = \"runc\"\ncgroup_manager = \"cgroupfs\"\n"+
			"events_logger = \"none\"\nlock_type = \"file\"\n"), 0o644),
	)
}

// Run runs podman, and returns its output.
func Run(t *testing.T, arguments ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := exec.Command("podman", arguments...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("podman %s: %v\n%s", strings.Join(arguments, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out))
}
