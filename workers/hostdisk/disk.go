// Package hostdisk shows the names of an agent's files, which lie on another machine, as an fs.FS.
package hostdisk

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
)

// Disk holds the project and the folders above it, and nothing else. It has names and kinds but no
// content. It remembers what it has seen, so it serves one judgement, on one goroutine.
type Disk struct {
	Context context.Context
	Host    hostv1.HostServiceClient
	Sandbox *hostv1.Sandbox

	listings map[string][]entry // by absolute path, sorted
	err      error
}

// Err returns the host's first failure. Callers of an fs.FS take any error for a missing file, so
// what they concluded is then void.
func (d *Disk) Err() error { return d.err }

// Open implements fs.FS, and always fails.
func (d *Disk) Open(string) (fs.File, error) { return nil, errors.ErrUnsupported }

// ReadLink implements fs.ReadLinkFS, and always fails.
func (d *Disk) ReadLink(string) (string, error) { return "", errors.ErrUnsupported }

// ReadDir implements fs.ReadDirFS.
func (d *Disk) ReadDir(name string) (entries []fs.DirEntry, err error) {
	real, found := d.find(name, true)
	if !found.IsDir() {
		return nil, fs.ErrNotExist
	}
	for _, e := range d.list(real) {
		entries = append(entries, fs.FileInfoToDirEntry(e))
	}
	return entries, nil
}

// Stat implements fs.StatFS.
func (d *Disk) Stat(name string) (fs.FileInfo, error) { return info(d.find(name, true)) }

// Lstat implements fs.ReadLinkFS.
func (d *Disk) Lstat(name string) (fs.FileInfo, error) { return info(d.find(name, false)) }

func info(_ string, e entry) (fs.FileInfo, error) {
	if e.name == "" {
		return nil, fs.ErrNotExist
	}
	return e, nil
}

// find returns a path with its links resolved, and what is there. The host resolves each link.
func (d *Disk) find(name string, followLast bool) (real string, found entry) {
	real, found = "/", entry{"/", fs.ModeDir}
	parts := strings.Split(name, "/")
	for i, part := range parts {
		if !found.IsDir() {
			return "", entry{}
		}
		real = path.Join(real, part)
		if found = d.at(real); found.mode == fs.ModeSymlink && (followLast || i < len(parts)-1) {
			resolved, err := d.Host.Resolve(d.Context, &hostv1.ResolveRequest{Sandbox: d.Sandbox, Paths: []string{real}})
			if d.err = cmp.Or(d.err, err); len(resolved.GetPaths()) == 0 {
				return "", entry{}
			}
			real = resolved.GetPaths()[0]
			found = d.at(real)
		}
	}
	return real, found
}

func (d *Disk) at(real string) entry {
	if real == "/" {
		return entry{"/", fs.ModeDir}
	}
	entries := d.list(path.Dir(real))
	if i, there := slices.BinarySearchFunc(entries, entry{name: path.Base(real)}, byName); there {
		return entries[i]
	}
	return entry{}
}

func (d *Disk) list(folder string) []entry {
	project := path.Clean(d.Sandbox.GetProject())
	if rest, above := strings.CutPrefix(project, strings.TrimSuffix(folder, "/")+"/"); above && rest != "" {
		next, _, _ := strings.Cut(rest, "/")
		return []entry{{next, fs.ModeDir}}
	}
	relative, within := strings.CutPrefix(folder+"/", project+"/")
	if _, known := d.listings[folder]; known || !within || d.err != nil {
		return d.listings[folder]
	}
	response, err := d.Host.Browse(d.Context, &hostv1.BrowseRequest{Sandbox: d.Sandbox, Folder: []byte(path.Clean(relative))})
	if d.err = err; d.listings == nil {
		d.listings = map[string][]entry{}
	}
	d.listings[folder] = nil
	for _, listing := range response.GetListings() {
		var entries []entry
		for _, marked := range listing.GetEntries() {
			entries = append(entries, decode(string(marked)))
		}
		slices.SortFunc(entries, byName)
		d.listings[path.Join(project, string(listing.GetFolder()))] = entries
	}
	return d.listings[folder]
}

// entry is an fs.FileInfo. The zero entry is nothing.
type entry struct {
	name string
	mode fs.FileMode
}

func decode(marked string) entry {
	if name, is := strings.CutSuffix(marked, "/"); is {
		return entry{name, fs.ModeDir}
	} else if name, is := strings.CutSuffix(marked, "\x00"); is {
		return entry{name, fs.ModeSymlink}
	}
	return entry{name: marked}
}

func byName(a, b entry) int { return strings.Compare(a.name, b.name) }

func (e entry) Name() string      { return e.name }
func (e entry) Mode() fs.FileMode { return e.mode }
func (e entry) IsDir() bool       { return e.mode.IsDir() }
func (entry) Size() int64         { return 0 }
func (entry) ModTime() time.Time  { return time.Time{} }
func (entry) Sys() any            { return nil }
