// Package find implements grep and glob on ripgrep.
package find

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/fileset"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/workers/tools/process"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

// maxResults bounds the lines of a grep and the paths of a glob.
const maxResults = 100

// search is one call's place to look. Its paths are relative to the folder.
type search struct {
	call   *workspace.Call
	folder string
	// file is set if the call names one file.
	file    string
	pattern *pattern
	offered *workerv1.Candidates
	// partial says that the candidates in use are only the first.
	partial bool
}

func newSearch(call *workspace.Call, path, glob string) (*search, error) {
	s := &search{call: call, folder: call.Resolve(path), offered: call.Request.GetCandidates()}
	// A glob that begins outside the folder would reach past what the gate judged.
	if filepath.IsAbs(glob) {
		rest, inside := strings.CutPrefix(glob, strings.TrimSuffix(s.folder, "/")+"/")
		if inside {
			glob = "./" + rest
		}
	}
	if filepath.IsAbs(glob) || strings.HasPrefix(glob, "../") || strings.HasPrefix(glob, "~/") {
		return nil, errors.New("a glob is relative to the folder that is searched: give that folder as path")
	}
	info, err := os.Stat(s.folder)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot search %s: %w", s.folder, workspace.Cause(err))
	case info.Mode().IsRegular():
		s.folder, s.file = filepath.Dir(s.folder), filepath.Base(s.folder)
	case !info.IsDir():
		return nil, fmt.Errorf("cannot search %s: %w", s.folder, fileset.ErrSpecial)
	}
	s.pattern, err = parsePattern(glob)
	return s, err
}

// list returns, sorted, the paths that ripgrep prints and that fit the pattern.
func (s *search) list(ctx context.Context, only []string, flags ...string) (paths []string, err error) {
	err = s.walk(ctx, only, flags, func(out *bufio.Reader) {
		for {
			path, err := out.ReadString(0)
			if err != nil {
				return
			}
			if path = pathOf(path); s.pattern.matches(path) {
				paths = append(paths, path)
			}
		}
	})
	slices.Sort(paths)
	return paths, err
}

func pathOf(printed string) string {
	return strings.TrimPrefix(strings.TrimSuffix(printed, "\x00"), "./")
}

// walk runs ripgrep on the folder or, unless only is nil, on those files of it.
//
// Files named on its command line would escape ripgrep's ignore rules. So they are given as the
// exceptions in an ignore file of the lowest rank, which hides all else: ripgrep judges each just
// as it does in a full walk. An exception in the project's own ignore files may let others through.
func (s *search) walk(ctx context.Context, only, flags []string, read func(*bufio.Reader)) error {
	flags = slices.Concat(flags, []string{"--hidden", "--glob=!.git"})
	if _, err := os.Lstat(filepath.Join(s.call.Resolve(s.call.Project), ".git")); err != nil {
		flags = append(flags, "--no-require-git")
	}
	if only == nil {
		return s.ripgrep(ctx, slices.Concat(flags, s.pattern.filter()), ".", "", read)
	}
	if len(only) <= fewFiles {
		flags = append(flags, "--threads=1")
	}
	return s.ripgrep(ctx, append(flags, "--ignore-file=/dev/stdin"), ".", allBut(only), read)
}

// fewFiles are searched sooner than ripgrep's threads start and stop.
const fewFiles = 64

func (s *search) ripgrep(ctx context.Context, flags []string, target, input string, read func(*bufio.Reader)) error {
	program, err := process.Find(s.call.Env, "rg")
	if err != nil {
		return fmt.Errorf("searching needs ripgrep: %w", err)
	}
	// With --no-messages an unreadable file is skipped in silence, and whatever is said is fatal.
	cmd := exec.Command(program, slices.Concat([]string{"--no-config", "--no-messages", "--no-ignore-messages", "--null"}, flags, []string{"--", target})...)
	out, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer out.Close()
	var complaint strings.Builder
	cmd.Dir, cmd.Env = s.folder, append([]string{}, s.call.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), writer, &complaint
	family, err := process.Start(cmd)
	writer.Close()
	if err != nil {
		return fmt.Errorf("cannot start ripgrep: %w", workspace.Cause(err))
	}
	defer context.AfterFunc(ctx, family.Stop)()
	read(bufio.NewReaderSize(out, 16<<10))
	_, _ = io.Copy(io.Discard, out)
	switch state := family.State(); {
	case ctx.Err() != nil:
		return ctx.Err()
	case state.ExitCode() == 2 && complaint.Len() > 0 && !strings.Contains(complaint.String(), "No files were searched"):
		return errors.New(strings.TrimSpace(complaint.String()))
	case state.ExitCode() < 0 || state.ExitCode() > 2:
		return fmt.Errorf("ripgrep failed: %s", state)
	}
	return nil
}
