package cluster_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"strings"
	"sync"
	"testing"

	s "github.com/covey-dev/covey/e2e/scripted"
)

const gitPassword = "git-canary-8127"

// serveGit serves the private repositories in a folder, with the Batch API of Git LFS.
func (u *user) serveGit(folder string) {
	git, err := exec.LookPath("git")
	u.must(err)
	var objects sync.Map
	routes := http.NewServeMux()
	routes.Handle("/", &cgi.Handler{
		Path: git, Root: "/private", Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + folder, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=covey"},
	})
	routes.HandleFunc("POST /private/{repository}/info/lfs/objects/batch", func(w http.ResponseWriter, r *http.Request) {
		var batch struct {
			Operation string   `json:"operation"`
			Objects   []object `json:"objects"`
		}
		_ = json.NewDecoder(r.Body).Decode(&batch) // The client objects to an empty answer.
		for _, wanted := range batch.Objects {
			wanted["actions"] = object{batch.Operation: object{"href": outsideURL + "/private/objects/" + wanted["oid"].(string)}}
		}
		w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
		_ = json.NewEncoder(w).Encode(batch)
	})
	routes.HandleFunc("PUT /private/objects/{id}", func(_ http.ResponseWriter, r *http.Request) {
		content, _ := io.ReadAll(r.Body)
		objects.Store(r.PathValue("id"), string(content))
	})
	routes.HandleFunc("GET /private/objects/{id}", func(w http.ResponseWriter, r *http.Request) {
		content, _ := objects.LoadOrStore(r.PathValue("id"), "")
		_, _ = io.WriteString(w, content.(string))
	})
	outside.HandleFunc("/private/", func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != gitPassword {
			w.Header().Set("WWW-Authenticate", "Basic")
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		routes.ServeHTTP(w, r)
	})
}

func TestFilesThatGitLFSKeepsReachAJobAndComeBack(t *testing.T) {
	u := newUser(t)
	u.need("git-lfs")
	git := func(words string) string {
		t.Helper()
		return u.git(strings.Fields(words)...)
	}
	large, url := strings.Repeat("large\n", 50_000), outsideURL+"/private/shop.git"
	u.serveGit(u.Root)
	git("init -q --bare -b main " + u.Root + "/shop.git")
	git("lfs install")
	git("lfs track *.bin")
	git("config lfs.locksverify false")
	u.must(u.Write("kept.bin", large))
	u.must(u.Write("changed.bin", large+large))
	u.must(u.Commit())
	git("push -q " + strings.Replace(url, "://", "://covey:"+gitPassword+"@", 1) + " main")
	u.contains(git("-C "+u.Root+"/shop.git show main:kept.bin"), "size 300000")

	model.Script("fetched", s.Bash("cat *.bin | wc -c | tee size; git status --short"))
	u.exits(0, "run", "--repo", url, s.Prompt("fetched"))
	u.contains(heard("fetched"), "900000\n?? size")
	u.exits(0, "apply", "--push", "measured")
	u.contains(git("-C "+u.Root+"/shop.git diff --name-status main measured"), "A\tsize")

	model.Script("sent", s.Bash("cat *.bin | wc -c; git status --short; echo end; echo more >> changed.bin"))
	u.exits(0, "run", s.Prompt("sent"))
	u.contains(heard("sent"), "900000\nend")
	u.exits(0, "apply")
	u.holds("changed.bin", large+large+"more\n")
	u.holds("kept.bin", large)
}
