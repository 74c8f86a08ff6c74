package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/piece"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/snapshot"
)

const (
	// offeredCommits is how far back the server is asked for history that it has.
	offeredCommits = "5000"
	// tellEvery is how many bytes are sent between two lines of progress.
	tellEvery = 32 << 20
)

// Send uploads what the server lacks of the checkout: the history of its HEAD, and its uncommitted
// and untracked files. It returns the workspace's id. tell, which may be nil, hears of progress.
func (c Checkout) Send(ctx context.Context, server coveyv1.WorkspaceServiceClient, cfg *config.Config, tell func(line string)) (string, error) {
	w, err := c.describe(ctx, cfg)
	if err != nil {
		return "", err
	}
	offer := &coveyv1.OfferRequest{Workspace: w}
	if w.Commit != "" {
		offer.Ancestors = strings.Fields(c.ask(ctx, "rev-list", "--max-count="+offeredCommits, w.Commit, "--"))
	}
	lacks, err := server.Offer(ctx, offer)
	if err != nil {
		return "", err
	}
	files, err := c.wanted(w.Files, lacks.Missing)
	if err != nil {
		return "", err
	}
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	stream, err := server.Upload(ctx)
	if err == nil {
		err = stream.Send(&coveyv1.UploadRequest{Workspace: w})
	}
	sent := 0
	send := func(part *coveyv1.Piece) error {
		if sent += len(part.Data); sent%tellEvery < len(part.Data) && tell != nil {
			tell(fmt.Sprintf("sending the checkout: %d MB so far", sent>>20))
		}
		return stream.Send(&coveyv1.UploadRequest{Piece: part})
	}
	if err == nil {
		err = c.sendHistory(ctx, w.Commit, lacks.Commits, send)
	}
	for _, file := range files {
		if err == nil {
			err = c.sendFile(file, send)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) { // After io.EOF, the stream has the reason.
		return "", err
	}
	uploaded, err := stream.CloseAndRecv()
	return uploaded.GetWorkspaceId(), err
}

// wanted returns a file for each content that the server lacks. It refuses, before anything is sent,
// what the server would refuse at the end.
func (c Checkout) wanted(files []*coveyv1.FileChange, missing []string) (wanted []*coveyv1.FileChange, _ error) {
	byHash, bytes := map[string]*coveyv1.FileChange{}, int64(0)
	for _, file := range files {
		byHash[file.After.GetHash()] = file
	}
	for _, hash := range missing {
		if file := byHash[hash]; file.GetAfter() != nil {
			info, err := os.Lstat(filepath.Join(c.Root, string(file.Path)))
			if err != nil {
				return nil, err
			}
			wanted, bytes = append(wanted, file), bytes+info.Size()
		}
	}
	if bytes > piece.MaxUploadBytes {
		return nil, fmt.Errorf("the uncommitted files are over the limit of %d GB for an upload; ignore some", piece.MaxUploadBytes>>30)
	}
	return wanted, nil
}

func (c Checkout) sendHistory(ctx context.Context, commit string, known []string, send func(*coveyv1.Piece) error) error {
	if commit == "" || slices.Contains(known, commit) {
		return nil
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var complaint strings.Builder
	git := c.command(ctx, "pack-objects", "--revs", "--thin", "--delta-base-offset", "--stdout", "-q")
	git.Stdin, git.Stderr = strings.NewReader(strings.Join(append([]string{commit}, known...), "\n^")+"\n"), &complaint
	pack, err := git.StdoutPipe()
	if err == nil {
		err = git.Start()
	}
	if err != nil {
		return err
	}
	if err = piece.Send("", pack, send); err != nil {
		stop()
	}
	if git.Wait() != nil && err == nil {
		return fmt.Errorf("git could not pack the history: %s", strings.TrimSpace(complaint.String()))
	}
	return err
}

func (c Checkout) sendFile(file *coveyv1.FileChange, send func(*coveyv1.Piece) error) error {
	path := filepath.Join(c.Root, string(file.Path))
	if snapshot.IsLink(file.After) {
		target, err := os.Readlink(path)
		if err != nil {
			return err
		}
		return piece.Send(file.After.Hash, strings.NewReader(target), send)
	}
	content, err := os.Open(path)
	if err != nil {
		return err
	}
	defer content.Close()
	return piece.Send(file.After.Hash, content, send)
}
