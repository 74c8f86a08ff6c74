package bwrap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/covey-dev/covey/sandbox"
	"github.com/covey-dev/covey/sandbox/enter"
	"github.com/covey-dev/covey/sandbox/layout"
	"github.com/covey-dev/covey/sandbox/rootfs"
)

// probeStage is a folder that every Linux has and no worker needs. A probe covers it with memory and
// works there, so that it has nothing on disk for a crash to leave behind.
const probeStage = "/sys"

// Probe starts an empty sandbox. Only success is remembered, so a remedy takes effect at once.
func (b *backend) Probe(ctx context.Context) (sandbox.Abilities, error) {
	b.probing.Lock()
	defer b.probing.Unlock()
	if b.abilities != nil {
		return *b.abilities, nil
	}
	devices := rootfs.Step{Kind: rootfs.Devices, Target: "/dev"}
	overlays := b.try(ctx, devices, rootfs.Step{Kind: rootfs.Overlay, Target: probeStage, Sources: []string{probeStage + "/a", probeStage + "/b"}}) == nil
	if !overlays {
		if err := b.try(ctx, devices); err != nil {
			return sandbox.Abilities{}, explain(err, os.Getuid() == 0, sysctl)
		}
	}
	b.abilities = &sandbox.Abilities{Overlays: overlays}
	return *b.abilities, nil
}

func (b *backend) try(ctx context.Context, steps ...rootfs.Step) error {
	mounts := append(disk(""), "--tmpfs", probeStage, "--dir", probeStage+"/a", "--dir", probeStage+"/b")
	process, err := b.launch(mounts, &layout.Layout{Plan: rootfs.Plan{Stage: probeStage, Steps: steps}}, enter.Orders{Spill: "/"}, nil)
	if err != nil {
		return err
	}
	conn, err := process.Dial(ctx)
	if err == nil {
		err = conn.Close()
	}
	return errors.Join(err, process.Stop())
}

// explain turns a failed probe into a line that says what to change.
func explain(err error, root bool, sysctl func(string) string) error {
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("bubblewrap is not installed: install the package named bubblewrap")
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return err
	case !root && sysctl("user.max_user_namespaces") == "0":
		return errors.New("user namespaces are turned off: run `sudo sysctl user.max_user_namespaces=15000`")
	case !root && sysctl("kernel.unprivileged_userns_clone") == "0":
		return errors.New("user namespaces are barred to ordinary users: run `sudo sysctl kernel.unprivileged_userns_clone=1`")
	case !root && sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1":
		return errors.New("AppArmor bars user namespaces: give coveyd the profile in docs/sandbox.md")
	case strings.Contains(err.Error(), "namespace"), strings.Contains(err.Error(), "not permitted"):
		return fmt.Errorf("%w; allow user namespaces and mounts here (a container's seccomp and AppArmor profiles bar them)", err)
	}
	return err
}

func sysctl(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
	return strings.TrimSpace(string(value))
}
