package repository

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/piece"
	"github.com/covey-dev/covey/sandbox/bucket"
)

// A sweep puts up its sign and then looks for jobs. A new job is recorded and then looks for a sign.
// So either the sweep sees the job, or Confirm sees all that the sweep has deleted.
const (
	// Grace is how long an upload is kept for the job that is to use it.
	Grace = 24 * time.Hour
	// A sweep gives up after sweepWithin. Its sign counts for longer, since clocks differ.
	sweepWithin, signLasts = 2 * time.Minute, 5 * time.Minute
)

var errCollected = status.Error(codes.NotFound, "the server has just deleted these files as unused; try again")

// Confirm makes sure that a workspace is whole. If a job's use of it was recorded before, it stays so.
func Confirm(ctx context.Context, tenant bucket.Folder, id string) error {
	w, err := Load(ctx, tenant, id)
	if err != nil || id == "" {
		return err
	}
	for {
		signs, err := tenant.In("sweeps", plainName(w)).Times(ctx)
		if err != nil {
			return err
		} else if len(madeBefore(signs, time.Now().Add(-signLasts))) == len(signs) {
			break
		}
		time.Sleep(time.Second)
	}
	r := &Repository{Tenant: tenant}
	if r.Key, err = KeyOf(ctx, tenant, w); err != nil {
		return err
	}
	whole, err := tenant.In("workspaces").Has(ctx, id)
	if whole && w.Commit != "" {
		whole, err = r.folder("packs").Has(ctx, w.Commit)
	}
	missing, missingErr := r.missing(ctx, w.Files)
	if err = errors.Join(err, missingErr); err == nil && (!whole || len(missing) > 0) {
		return errCollected
	}
	return err
}

func madeBefore(times map[string]time.Time, cutoff time.Time) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(times)), func(name string) bool { return !times[name].Before(cutoff) })
}

// A Collector deletes what no job of a tenant needs: workspaces and their files one by one, and a
// repository's history and set-up results with its last workspace. It serves once.
type Collector struct {
	Tenant bucket.Folder
	// Used returns the workspaces of the jobs that there are by now.
	Used func(context.Context) (map[string]bool, error)
	// Cutoff is when an object must have been made by, to be deleted.
	Cutoff time.Time

	needed map[string]bool  // By workspace.
	needs  map[string]needs // By the repository's name.
}

// needs say which of a repository's workspaces and contents are needed.
type needs struct{ workspaces, contents map[string]bool }

// garbage is what one repository can lose.
type garbage struct {
	workspaces, contents []string
	all                  bool
}

// Collect may run beside uploads, new jobs and other collectors.
func (c *Collector) Collect(ctx context.Context) error {
	c.needed, c.needs = map[string]bool{}, map[string]needs{}
	// A key is named before anything is stored under it, so one that is not named by the end is dead.
	dead, err := c.Tenant.In("repositories").Folders(ctx)
	if err != nil {
		return err
	}
	names, err := c.Tenant.In("names").Times(ctx)
	if err != nil {
		return err
	}
	if err := c.census(ctx); err != nil {
		return err
	}
	var failures error
	for name, made := range names {
		key, err := c.Tenant.In("names").Bytes(ctx, name)
		if errors.Is(err, bucket.ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		r, gone := &Repository{Tenant: c.Tenant, Key: string(key)}, false
		if made.Before(c.Cutoff) {
			gone, err = c.sweep(ctx, name, r)
			failures = errors.Join(failures, err)
		}
		if !gone {
			dead = slices.DeleteFunc(dead, func(key string) bool { return key == r.Key })
		}
	}
	for _, key := range dead {
		failures = errors.Join(failures, c.Tenant.In("repositories", key).Clear(ctx))
	}
	signs, err := c.Tenant.In("sweeps").Times(ctx)
	return errors.Join(failures, err, c.Tenant.In("sweeps").Delete(ctx, madeBefore(signs, time.Now().Add(-Grace))...))
}

// census brings needs up to date. What has been needed once stays so.
func (c *Collector) census(ctx context.Context) error {
	used, err := c.Used(ctx)
	if err != nil {
		return err
	}
	workspaces, err := c.Tenant.In("workspaces").Times(ctx)
	if err != nil {
		return err
	}
	if used[""] {
		workspaces[""] = time.Time{}
	}
	for id, made := range workspaces {
		needed := used[id] || !made.Before(c.Cutoff)
		if was, seen := c.needed[id]; was || seen && !needed {
			continue
		}
		w, err := Load(ctx, c.Tenant, id)
		if status.Code(err) == codes.NotFound {
			continue
		} else if err != nil {
			return err
		}
		n := c.needsOf(plainName(w))
		if c.needed[id], n.workspaces[id] = needed, needed; needed {
			for _, hash := range piece.Hashes(w.Files) {
				n.contents[hash] = true
			}
		}
	}
	return nil
}

func (c *Collector) needsOf(name string) needs {
	if _, known := c.needs[name]; !known {
		c.needs[name] = needs{map[string]bool{}, map[string]bool{}}
	}
	return c.needs[name]
}

func (c *Collector) garbage(ctx context.Context, name string, r *Repository) (g garbage, err error) {
	n := c.needsOf(name)
	contents, err := r.folder("contents").Times(ctx)
	g.workspaces = slices.DeleteFunc(slices.Collect(maps.Keys(n.workspaces)), func(id string) bool { return n.workspaces[id] })
	g.contents = slices.DeleteFunc(madeBefore(contents, c.Cutoff), func(hash string) bool { return n.contents[hash] })
	g.all = len(g.workspaces) == len(n.workspaces) && len(g.contents) == len(contents)
	return g, err
}

// sweep deletes a repository's garbage, and reports whether that took its name.
func (c *Collector) sweep(ctx context.Context, name string, r *Repository) (gone bool, err error) {
	if g, err := c.garbage(ctx, name, r); err != nil || !g.all && len(g.workspaces)+len(g.contents) == 0 {
		return false, err
	}
	signs, sign := c.Tenant.In("sweeps", name), rand.Text()
	signed, cancel := context.WithTimeout(ctx, sweepWithin)
	defer cancel()
	if err := signs.Add(signed, sign, strings.NewReader("1")); err != nil {
		return false, err
	}
	var g garbage
	if err = c.census(signed); err == nil {
		g, err = c.garbage(signed, name, r)
	}
	if err == nil {
		err = c.Tenant.In("workspaces").Delete(signed, g.workspaces...)
	}
	if err == nil && g.all {
		err = c.Tenant.In("names").Delete(signed, name)
	} else if err == nil {
		err = r.folder("contents").Delete(signed, g.contents...)
	}
	if err != nil { // A deletion may still be on its way, so the sign is left to lapse.
		return false, err
	}
	return g.all, signs.Delete(ctx, sign)
}
