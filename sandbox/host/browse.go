package host

import (
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	"github.com/covey-dev/covey/sandbox/layer"
)

// browseAhead is how many entries a response may hold before no further folder is added to it.
const browseAhead = 500

// Browse lists a folder, and some beneath it to spare a walk most of its requests.
func (h *Host) Browse(_ context.Context, request *hostv1.BrowseRequest) (*hostv1.BrowseResponse, error) {
	top := string(request.GetFolder())
	if !filepath.IsLocal(top) || path.Clean(top) != top {
		return nil, status.Errorf(codes.InvalidArgument, "%q is not a folder of the project", top)
	}
	at, err := h.place(request.GetSandbox())
	if err != nil {
		return nil, refusal(err)
	}
	files := at.files()
	if top != "." {
		node, err := files.Find(top)
		if err != nil {
			return nil, refusal(err)
		}
		files = node.Folders
	}
	listings, entries := map[string]*hostv1.Listing{".": {Folder: []byte(top)}}, 0
	err = files.Walk(func(name string, node layer.Node) bool {
		marked := path.Base(name)
		if node.IsFolder() {
			marked += "/"
		} else if node.Stat.Mode&unix.S_IFMT == unix.S_IFLNK {
			marked += "\x00"
		}
		parent := listings[path.Dir(name)]
		parent.Entries = append(parent.Entries, []byte(marked))
		if entries++; !node.IsFolder() || entries > browseAhead || marked == ".git/" {
			return false
		}
		listings[name] = &hostv1.Listing{Folder: []byte(path.Join(top, name))}
		return true
	})
	return &hostv1.BrowseResponse{Listings: slices.Collect(maps.Values(listings))}, refusal(err)
}
