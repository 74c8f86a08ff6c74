package layout

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/covey-dev/covey/sandbox/policy"
	"github.com/covey-dev/covey/sandbox/rootfs"
)

func (l *Layout) addCaches() error {
	if l.disk == Sealed {
		return nil
	}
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

func isEmpty(folder string) bool {
	file, err := os.Open(folder)
	if err != nil {
		return true
	}
	defer file.Close()
	names, _ := file.Readdirnames(1)
	return len(names) == 0
}
