// Package layout plans the file system of a sandbox, for every back end that confines.
package layout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-dev/covey/sandbox"
	"github.com/covey-dev/covey/sandbox/policy"
	"github.com/covey-dev/covey/sandbox/rootfs"
)

// Disk says what a sandbox has beside its project.
type Disk int

const (
	// Host is the host's disk, read-only.
	Host Disk = iota
	// Image is a container's own files, with the user's build caches and granted paths.
	Image
	// Sealed is a container's own files alone. The host serves many users, so no setting, variable
	// or grant may name a folder of its disk.
	Sealed
)

// Layout is one sandbox's file system, with what the daemon must do about it.
type Layout struct {
	Plan rootfs.Plan
	// Tmp is the host's folder that is /tmp.
	Tmp string

	disk    Disk
	spec    sandbox.Spec
	rules   policy.Policy
	project string // with links resolved, as are all targets
	granted []string

	covered    coveredFiles
	gitFolders []string // those in which a commondir file must not appear
	temporary  []string // to delete when the sandbox has ended
}

// New plans a sandbox, and makes the folders that the plan needs.
//
// Steps are sorted by depth, so the most specific path wins. For one path, the later step does.
func New(ctx context.Context, spec sandbox.Spec, rules policy.Policy, disk Disk) (*Layout, error) {
	if !filepath.IsAbs(spec.Scratch) || !filepath.IsAbs(rules.Project) {
		return nil, errors.New("a sandbox needs absolute paths for its project and its scratch folder")
	}
	l := &Layout{
		disk: disk, spec: spec, rules: rules, project: policy.Real(rules.Project), Tmp: filepath.Join(spec.Scratch, "tmp"),
		Plan: rootfs.Plan{Stage: filepath.Join(spec.Scratch, "stage"), Open: spec.Grant.GetUnconfined()},
	}
	for _, path := range slices.Concat(spec.Grant.GetReadable(), spec.Grant.GetWritable()) {
		l.granted = append(l.granted, policy.Real(path))
	}
	if err := makeFolders(l.Tmp, l.Plan.Stage); err != nil {
		return nil, err
	}
	if l.Plan.Open {
		return l, l.addProject()
	}
	l.add(rootfs.Step{Kind: rootfs.Devices, Target: "/dev"})
	l.add(rootfs.Step{Kind: rootfs.Memory, Target: "/run"})
	l.add(rootfs.Step{Kind: rootfs.Bind, Target: "/tmp", Sources: []string{l.Tmp}})
	if disk == Host {
		l.addSystem()
	} else if err := l.addHome(); err != nil {
		return nil, err
	}
	// A grant goes first, so that it cannot cover anything else that has the same path.
	if err := l.addGrants(); err != nil {
		return nil, err
	}
	if err := errors.Join(l.addCaches(), l.addProject(), l.addWritable(), l.guardGit(ctx)); err != nil {
		return nil, err
	}
	l.hide()
	depth := func(step rootfs.Step) int { return strings.Count(step.Target, "/") }
	slices.SortStableFunc(l.Plan.Steps, func(a, b rootfs.Step) int { return cmp.Compare(depth(a), depth(b)) })
	return l, nil
}

func (l *Layout) add(step rootfs.Step) { l.Plan.Steps = append(l.Plan.Steps, step) }

// bind shows a path of the host as it is, if it exists.
func (l *Layout) bind(path string, readOnly bool) {
	l.add(rootfs.Step{Kind: rootfs.Bind, Target: path, Sources: []string{path}, ReadOnly: readOnly, Optional: true})
}

// replaced reports a path under one of the folders that a sandbox does not share with the host.
func replaced(path string) bool {
	return strings.HasPrefix(path, "/tmp/") || strings.HasPrefix(path, "/run/") || strings.HasPrefix(path, "/dev/")
}

// addHome gives an image a home. One that outlasts the sandbox must not hold other mounts: the
// agent could put a link on the way to them, and so part the project from what guards it.
func (l *Layout) addHome() error {
	home := policy.Real(l.rules.Env.Home())
	// The host's links are not in the image, and the agent knows these two by way of them.
	for _, known := range []string{l.rules.Env.Home(), l.rules.Project} {
		if resolved := policy.Real(known); resolved != known {
			l.add(rootfs.Step{Kind: rootfs.Link, Target: known, Content: []byte(resolved)})
		}
	}
	if l.disk == Image || rootfs.Within(home, l.project) || rootfs.Within("/tmp", home) {
		l.add(rootfs.Step{Kind: rootfs.Folder, Target: home})
		return nil
	}
	kept := filepath.Join(l.spec.Scratch, "home")
	l.add(rootfs.Step{Kind: rootfs.Bind, Target: home, Sources: []string{kept}})
	return makeFolders(kept)
}

func (l *Layout) addSystem() {
	// Root needs no capability to change the kernel's settings, and bubblewrap covers only some.
	// Its own process is covered too: that leads to its program, which root owns, on a writable mount.
	if os.Getuid() == 0 {
		l.add(rootfs.Step{Kind: rootfs.Mask, Target: "/proc/1"})
		for name := range strings.FieldsSeq("sys sysrq-trigger irq bus fs acpi scsi asound driver dynamic_debug") {
			if path := "/proc/" + name; exists(path) {
				l.bind(path, true)
			}
		}
	}
	// What commands need of the host's /run and /tmp: name servers, a home, and programs.
	needed := []string{policy.Real("/etc/resolv.conf"), policy.Real(l.rules.Env.Home()), "/run/current-system", "/run/opengl-driver"}
	for _, folder := range filepath.SplitList(l.rules.Env.Get("PATH")) {
		needed = append(needed, filepath.Clean(folder))
	}
	for _, path := range needed {
		if replaced(path) && exists(path) && !rootfs.Within(l.project, path) {
			l.bind(path, true)
		}
	}
}

func (l *Layout) addProject() error {
	for _, mount := range l.spec.Mounts {
		reads := l.spec.Agent.GetReadOnly() && !slices.Contains(l.spec.Agent.GetWritable(), mount.Target)
		step := rootfs.Step{Target: mount.Target, Sources: mount.Layers, ReadOnly: mount.ReadOnly || reads}
		if rootfs.Within(l.rules.Project, mount.Target) {
			step.Target = l.project + mount.Target[len(l.rules.Project):]
		}
		switch count := len(mount.Layers); {
		case count == 0 || count > rootfs.MaxLayers:
			return fmt.Errorf("%s has %d layers, and may have 1 to %d", mount.Target, count, rootfs.MaxLayers)
		case count == 1 && mount.Upper == "":
			step.Sources = []string{policy.Real(mount.Layers[0])}
			l.add(step)
		default:
			step.Upper, step.Work = mount.Upper, mount.Work
			if err := l.addOverlay(step); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Layout) addOverlay(step rootfs.Step) error {
	step.Kind = rootfs.Overlay
	if step.Upper != "" {
		if err := makeFolders(step.Upper, step.Work); err != nil {
			return err
		}
		// Mounting empties the work folder, which the agent's own sandbox may be using.
		if l.spec.Grant != nil {
			var err error
			if step.Work, err = os.MkdirTemp(filepath.Dir(step.Work), "granted-"); err != nil {
				return err
			}
			l.temporary = append(l.temporary, step.Work)
		}
	}
	l.add(step)
	return nil
}

func (l *Layout) addWritable() error {
	for _, folder := range l.spec.Agent.GetWritable() {
		if slices.ContainsFunc(l.spec.Mounts, func(mount sandbox.Mount) bool { return mount.Target == folder }) {
			continue
		}
		// With a view, the project's path is only a name, and what the host has there is another's.
		if l.disk == Sealed && (!l.inCheckout() || !rootfs.Within(l.rules.Project, folder)) {
			continue
		}
		path := policy.Real(folder)
		if rootfs.Within(l.rules.Project, folder) {
			// A checkout can make the folder a link to anywhere. And a writer's view holds it already.
			if path != l.project+filepath.Clean(folder)[len(l.rules.Project):] || !l.spec.Agent.GetReadOnly() {
				continue
			}
		}
		if err := os.MkdirAll(path, 0o777); err != nil {
			return err
		}
		l.bind(path, false)
	}
	return nil
}

// Tidy is to be called when the sandbox has ended.
func (l *Layout) Tidy() {
	removeRedirects(l.gitFolders)
	for _, folder := range l.temporary {
		_ = os.RemoveAll(folder) // What stays goes with the agent's other files.
	}
}

func makeFolders(folders ...string) error {
	for _, folder := range folders {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return err
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
