package docker

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/covey-dev/covey/sandbox/sandboxtest/podman"
)

// twoAgents is a model whose root writes a file and has a subagent add to it. Each line is a variable
// that only the image sets.
func twoAgents(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Tools    []any
		Messages []struct{ Role, Content any }
	}
	_ = json.NewDecoder(r.Body).Decode(&request) // Any other request is just answered.
	calls, results := [][2]string{
		{"bash", `{"command": "echo root $SET_BY_IMAGE > made"}`},
		{"task", `{"subagent_type": "general", "description": "Add", "prompt": "add a line"}`},
	}, 0
	for _, message := range request.Messages {
		if message.Role == "tool" {
			results++
		} else if message.Role == "user" && strings.Contains(fmt.Sprint(message.Content), "add a line") {
			calls = [][2]string{{"bash", `{"command": "echo child $SET_BY_IMAGE >> made"}`}}
		}
	}
	delta := `{"content": "done"}, "finish_reason": "stop"`
	if len(request.Tools) > 0 && results < len(calls) {
		delta = fmt.Sprintf(`{"tool_calls": [{"index": 0, "id": "call%d", "type": "function", "function": {"name": %q, "arguments": %q}}]}, "finish_reason": "tool_calls"`,
			results, calls[results][0], calls[results][1])
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: {\"choices\": [{\"index\": 0, \"delta\": %s}]}\n\ndata: [DONE]\n\n", delta)
}

func laptopJob(t *testing.T) {
	if _, err := os.Stat(podman.Folder() + "/covey"); err != nil {
		t.Skip("needs COVEY_TEST_BIN")
	}
	model := httptest.NewServer(http.HandlerFunc(twoAgents))
	defer model.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	job := exec.CommandContext(ctx, "sh", "-ec", `mkdir "$HOME" "$HOME/project"; cd "$HOME/project"; git init -q
		trap 'covey stop >&2' EXIT; covey run --auto go >&2; cat made`)
	var said strings.Builder
	job.Stderr, job.Env = &said, []string{
		"HOME=" + podman.Folder() + "/" + rand.Text()[:6], "PATH=" + podman.Folder() + ":" + os.Getenv("PATH"), "DOCKER_HOST=unix://" + socket(),
		fmt.Sprintf(`COVEY_CONFIG_CONTENT={"model": "own/model", "sandbox": {"backend": "docker"},
			"provider": {"own": {"options": {"baseURL": %q, "apiKey": "none"}, "models": {"model": {}}}}}`, model.URL),
	}
	if made, err := job.Output(); err != nil || string(made) != "root image\nchild image\n" {
		t.Errorf("the job made %q: %v\n%s", made, err, &said)
	}
}
