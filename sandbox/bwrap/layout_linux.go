package bwrap

import (
	"cmp"
	"context"
	"crypto/sha256"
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

// layout is one sandbox's file system, with what the daemon must do about it.
type layout struct {
	spec    sandbox.Spec
	rules   policy.Policy
	project string // with links resolved, as are all targets
	tmp     string // the host's folder that is /tmp
	granted []string

	plan       rootfs.Plan
	covered    coveredFiles
	gitFolders []string // those in which a commondir file must not appear
	temporary  []string // to delete when the sandbox has ended
}

// layOut plans a sandbox, and makes the folders that the plan needs.
//
// Steps are sorted by depth, so the most specific path wins. For one path, the later step does.
func layOut(ctx context.Context, spec sandbox.Spec, rules policy.Policy) (*layout, error) {
	if !filepath.IsAbs(spec.Scratch) || !filepath.IsAbs(rules.Project) {
		return nil, errors.New("a sandbox needs absolute paths for its project and its scratch folder")
	}
	l := &layout{
		spec: spec, rules: rules, project: policy.Real(rules.Project), tmp: filepath.Join(spec.Scratch, "tmp"),
		plan: rootfs.Plan{Stage: filepath.Join(spec.Scratch, "stage"), Open: spec.Grant.GetUnconfined()},
	}
	for _, path := range slices.Concat(spec.Grant.GetReadable(), spec.Grant.GetWritable()) {
		l.granted = append(l.granted, policy.Real(path))
	}
	if err := makeFolders(l.tmp, l.plan.Stage); err != nil {
		return nil, err
	}
	if l.plan.Open {
		return l, l.addProject()
	}
	l.addSystem()
	// A grant goes first, so that it cannot cover anything else that has the same path.
	if err := l.addGrants(); err != nil {
		return nil, err
	}
	if err := errors.Join(l.addCaches(), l.addProject(), l.addWritable(), l.guardGit(ctx)); err != nil {
		return nil, err
	}
	l.hide()
	depth := func(step rootfs.Step) int { return strings.Count(step.Target, "/") }
	slices.SortStableFunc(l.plan.Steps, func(a, b rootfs.Step) int { return cmp.Compare(depth(a), depth(b)) })
	return l, nil
}

func (l *layout) add(step rootfs.Step) { l.plan.Steps = append(l.plan.Steps, step) }

// bind shows a path of the host as it is, if it exists.
func (l *layout) bind(path string, readOnly bool) {
	l.add(rootfs.Step{Kind: rootfs.Bind, Target: path, Sources: []string{path}, ReadOnly: readOnly, Optional: true})
}

// replaced reports a path under one of the folders that a sandbox does not share with the host.
func replaced(path string) bool {
	return strings.HasPrefix(path, "/tmp/") || strings.HasPrefix(path, "/run/") || strings.HasPrefix(path, "/dev/")
}

func (l *layout) addSystem() {
	l.add(rootfs.Step{Kind: rootfs.Devices, Target: "/dev"})
	l.add(rootfs.Step{Kind: rootfs.Memory, Target: "/run"})
	l.add(rootfs.Step{Kind: rootfs.Bind, Target: "/tmp", Sources: []string{l.tmp}})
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

func (l *layout) addProject() error {
	for _, mount := range l.spec.Mounts {
		step := rootfs.Step{Target: mount.Target, Sources: mount.Layers, ReadOnly: mount.ReadOnly || l.spec.Agent.GetReadOnly()}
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

func (l *layout) addOverlay(step rootfs.Step) error {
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

func (l *layout) addCaches() error {
	var private []string // folders in which all writes already stay with the agent
	for _, cache := range l.rules.Caches() {
		path := policy.Real(cache.Path)
		shared := cache.Sharing == policy.Shared && l.spec.Agent.GetRootAgent()
		inside := func(folder string) bool { return rootfs.Within(folder, path) }
		switch {
		case inside(l.project), path == "/", path == "/tmp", slices.ContainsFunc(l.granted, func(grant string) bool { return grant == path }):
			continue
		case cache.Sharing == policy.Fresh:
			private = slices.DeleteFunc(private, inside)
		case !shared && slices.ContainsFunc(private, inside):
			continue
		}
		// A home that cannot be written has no caches, in a sandbox or out of one.
		if os.MkdirAll(path, 0o777) != nil {
			continue
		}
		if shared {
			l.bind(path, false)
			continue
		}
		if cache.Sharing != policy.Fresh {
			private = append(private, path)
		}
		name := sha256.Sum256([]byte(path))
		upper := filepath.Join(l.spec.Scratch, fmt.Sprintf("cache-%x", name[:6]))
		var err error
		if cache.Sharing == policy.Fresh || isEmpty(path) && !exists(upper+"-work") {
			l.add(rootfs.Step{Kind: rootfs.Bind, Target: path, Sources: []string{upper}})
			err = makeFolders(upper)
		} else {
			err = l.addOverlay(rootfs.Step{Target: path, Sources: []string{path}, Upper: upper, Work: upper + "-work", Optional: true})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *layout) addWritable() error {
	for _, folder := range l.spec.Agent.GetWritable() {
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

// tidy runs when the sandbox has ended.
func (l *layout) tidy() {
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

func isEmpty(folder string) bool {
	file, err := os.Open(folder)
	if err != nil {
		return true
	}
	defer file.Close()
	names, _ := file.Readdirnames(1)
	return len(names) == 0
}
