package repository

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/covey-dev/covey/internal/piece"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/bucket"
)

const (
	lfsType = "application/vnd.git-lfs+json"
	// lfsBatch is how many objects a server takes in one request, and maxPointer the size of the largest pointer.
	lfsBatch, maxPointer = 100, 1024
)

// An lfsObject is one entry of a request to the Batch API, or of its response.
type lfsObject struct {
	ID      string `json:"oid"`
	Size    int64  `json:"size"`
	Actions map[string]struct {
		Href   string            `json:"href"`
		Header map[string]string `json:"header"`
	} `json:"actions,omitempty"`
}

// filtered reads a commit into the index, and returns those of some paths that it gives to Git LFS.
func filtered(ctx context.Context, scratch git, commit string, paths []string) (large []string, err error) {
	if err := scratch.run(ctx, nil, "read-tree", commit); err != nil {
		return nil, err
	}
	// The scratch repository's own attributes turn every filter off, so these are read without them.
	if err := writeFiles(scratch.dir, map[string]string{"info/attributes": ""}); err != nil {
		return nil, err
	}
	fields, err := scratch.given(strings.Join(paths, "\x00")).records(ctx, "check-attr", "--cached", "-z", "--stdin", "filter")
	for i := 0; i+2 < len(fields); i += 3 {
		if fields[i+2] == "lfs" {
			large = append(large, fields[i])
		}
	}
	return large, err
}

// fetchLarge puts what a commit's LFS pointers stand for into the bucket, under their SHA-256 ids,
// and returns the files that take the pointers' places.
func (r *Repository) fetchLarge(ctx context.Context, scratch git, remote Remote, commit string) (files []*coveyv1.FileChange, err error) {
	entries, err := scratch.records(ctx, "ls-tree", "-r", "-l", "-z", commit)
	if err != nil {
		return nil, err
	}
	small := map[string][]string{}
	for _, entry := range entries {
		about, name, _ := strings.Cut(entry, "\t")
		fields := strings.Fields(about) // The mode, the type, the id and the size.
		if size, _ := strconv.Atoi(fields[3]); strings.HasPrefix(fields[0], "100") && size > 0 && size <= maxPointer {
			small[name] = fields
		}
	}
	names, err := filtered(ctx, scratch, commit, slices.Sorted(maps.Keys(small)))
	if err != nil {
		return nil, err
	}
	var blobs strings.Builder
	for _, name := range names {
		blobs.WriteString(small[name][2] + "\n")
	}
	texts, err := scratch.given(blobs.String()).output(ctx, "cat-file", "--batch=")
	if err != nil {
		return nil, err
	}
	pointer, sizes := regexp.MustCompile(`^version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\nsize (\d+)\n`), map[string]int64{}
	for _, name := range names {
		length, _ := strconv.Atoi(small[name][3])
		match := pointer.FindStringSubmatch(texts[1 : 1+length]) // Each lies between two line ends.
		if texts = texts[min(len(texts), length+2):]; match != nil {
			mode, _ := strconv.ParseUint(small[name][0], 8, 32)
			sizes[match[1]], _ = strconv.ParseInt(match[2], 10, 64)
			files = append(files, &coveyv1.FileChange{Path: []byte(name), After: &coveyv1.FileVersion{Hash: match[1], Mode: uint32(mode)}})
		}
	}
	missing, err := r.missing(ctx, files)
	for ids := range slices.Chunk(missing, lfsBatch) {
		if err == nil {
			err = r.download(ctx, remote, ids, sizes)
		}
	}
	return files, err
}

func (r *Repository) download(ctx context.Context, remote Remote, ids []string, sizes map[string]int64) error {
	batch := struct {
		Operation string      `json:"operation"`
		Objects   []lfsObject `json:"objects"`
	}{Operation: "download"}
	for _, id := range ids {
		batch.Objects = append(batch.Objects, lfsObject{ID: id, Size: sizes[id]})
	}
	body, _ := json.Marshal(batch)
	endpoint := NameOf(remote.URL) + ".git/info/lfs/objects/batch"
	err := remote.call(ctx, endpoint, map[string]string{"Accept": lfsType, "Content-Type": lfsType}, body, func(answer io.Reader) error {
		return json.NewDecoder(io.LimitReader(answer, 16<<20)).Decode(&batch)
	})
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(bucket.Parallel)
	for _, id := range ids {
		group.Go(func() error {
			i := slices.IndexFunc(batch.Objects, func(object lfsObject) bool { return object.ID == id })
			if i < 0 || batch.Objects[i].Actions["download"].Href == "" {
				return fmt.Errorf("the server does not offer the object %s", id)
			}
			action := batch.Objects[i].Actions["download"]
			return remote.call(ctx, action.Href, action.Header, nil, func(content io.Reader) error { return r.storeLarge(ctx, id, sizes[id], content) })
		})
	}
	return group.Wait()
}

func (r *Repository) storeLarge(ctx context.Context, id string, size int64, content io.Reader) error {
	err := r.folder("contents").Create(ctx, id, func(w io.Writer) error {
		digest := sha256.New()
		_, err := io.Copy(io.MultiWriter(w, digest), io.LimitReader(content, min(size, piece.MaxUploadBytes)))
		if err == nil && hex.EncodeToString(digest.Sum(nil)) != id {
			return fmt.Errorf("the object %s came with other content", id)
		}
		return err
	})
	if errors.Is(err, bucket.ErrExists) {
		return nil
	}
	return err
}

// call makes a request of the remote's server, or of an HTTPS address that it has named. It is a
// POST if there is a body. Only the server itself gets the remote's credentials.
func (remote Remote) call(ctx context.Context, address string, headers map[string]string, body []byte, use func(io.Reader) error) error {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	home, homeErr := url.Parse(remote.URL)
	if errors.Join(err, homeErr) != nil {
		return errors.New("the server named an address that is not valid")
	}
	admit := func(request *http.Request, before []*http.Request) error {
		atHome := request.URL.Scheme == home.Scheme && request.URL.Host == home.Host
		switch {
		case len(before) > 5, !atHome && request.URL.Scheme != "https":
			return fmt.Errorf("the server sends the download on to %s://%s, which is not followed", request.URL.Scheme, request.URL.Host)
		case !atHome && len(before) > 0:
			request.Header.Del("Authorization")
		case atHome && request.Header.Get("Authorization") == "" && remote.authorization() != "":
			request.Header.Set("Authorization", remote.authorization())
		}
		return nil
	}
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	if err := admit(request, nil); err != nil {
		return err
	}
	response, err := (&http.Client{CheckRedirect: admit}).Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // The address may hold a signature.
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
	}
	return use(response.Body)
}
