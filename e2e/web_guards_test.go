package e2e_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	s "github.com/covey-dev/covey/e2e/scripted"
	"github.com/covey-dev/covey/e2e/world"
)

type loopback struct {
	*user
	url, token string
}

func (u *user) loopback() loopback {
	url, token, _ := strings.Cut(strings.TrimSpace(u.covey("web", "--no-open")), "/#token=")
	return loopback{u, url, token}
}

// send posts JSON, or gets a page if the body is empty. Headers come as pairs.
func (l loopback) send(path, token, body string, headers ...string) http.Response {
	l.t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(l.context(), method, l.url+path, strings.NewReader(body))
	l.must(err)
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	l.must(err)
	l.t.Cleanup(func() { response.Body.Close() })
	return *response
}

func (l loopback) expect(status int, path, token, body string, headers ...string) string {
	l.t.Helper()
	response := l.send(path, token, body, headers...)
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		l.t.Errorf("%s with %q: %v, %s, want %d: %.300s", path, headers, err, response.Status, status, text)
	}
	return string(text)
}

const (
	coveyAPI   = "/covey.v1.CoveyService/"
	consoleAPI = "/covey.v1.ConsoleService/"
)

func naming(id string) string { return fmt.Sprintf(`{"sessionId":%q}`, id) }

func TestWebPortLetsNoOneElseIn(t *testing.T) {
	l := newUser(t).loopback()
	if !strings.HasPrefix(l.url, "http://127.0.0.1:") {
		t.Fatalf("the console is at %s", l.url)
	}
	prompt := fmt.Sprintf(`{"caller":{},"text":%q}`, s.Prompt("root"))
	l.expect(http.StatusUnauthorized, coveyAPI+"Prompt", "", prompt)
	l.expect(http.StatusUnauthorized, coveyAPI+"Prompt", "wrong", prompt)
	for _, foreign := range [][]string{{"Origin", "https://other.example"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"}, {"Host", "other.example"}} {
		l.expect(http.StatusForbidden, coveyAPI+"Prompt", l.token, prompt, foreign...)
		l.expect(http.StatusForbidden, "/", "", "", foreign...)
	}
	l.expect(http.StatusNotFound, "/covey.v1.DaemonService/HandOver", l.token, "{}")
	if listed := l.expect(http.StatusOK, coveyAPI+"ListSessions", l.token, "{}"); listed != "{}" {
		t.Errorf("a refused request made %s", listed)
	}
	l.contains(l.send("/", "", "").Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
	l.contains(l.expect(http.StatusBadRequest, coveyAPI+"Prompt", l.token, `{"caller":{"directory":"nowhere"},"text":"hi"}`), "nowhere is not")

	l.expect(http.StatusOK, coveyAPI+"Prompt", l.token, prompt, "Origin", l.url)
	l.resume("root")
	l.contains(l.last("root").Header.Get("Authorization"), world.Key)
}

func TestWebShareLinkReadsOneJobAndNothingElse(t *testing.T) {
	l := newUser(t).loopback()
	l.run("private")
	private := l.sessions()["root"].GetId()
	l.Model.Script("root", s.Task("child"))
	l.run("root")
	job := l.sessions()
	root := naming(job["root"].GetId())
	var share struct{ Secret string }
	l.must(json.Unmarshal([]byte(l.expect(http.StatusOK, consoleAPI+"CreateShare", l.token, root)), &share))

	const shared = "/shared" + coveyAPI
	l.contains(l.expect(http.StatusOK, shared+"ListEvents", share.Secret, naming(job["child"].GetId())), s.Answer("child"))
	for _, method := range []string{"GetSession", "ListEvents"} {
		l.expect(http.StatusUnauthorized, shared+method, share.Secret, naming(private))
		l.expect(http.StatusUnauthorized, shared+method, "", root)
		l.expect(http.StatusUnauthorized, coveyAPI+method, share.Secret, root)
	}
	for _, method := range []string{"Watch", "Diff"} {
		l.contains(l.expect(http.StatusOK, shared+method, share.Secret, naming(private)), "unauthenticated")
	}
	for _, method := range []string{"Prompt", "Undo", "DeleteSession", "ListAsks"} {
		l.expect(http.StatusNotImplemented, shared+method, share.Secret, root)
	}
	l.expect(http.StatusOK, consoleAPI+"RevokeShare", l.token, root)
	l.expect(http.StatusUnauthorized, shared+"GetSession", share.Secret, root)
}

func TestWebClientThatNeverReadsHoldsNothingUp(t *testing.T) {
	l := newUser(t).loopback()
	gate, words := s.NewGate(), strings.Repeat("word ", 100_000)
	l.Model.Script("root", gate.Then(s.Say(words+s.Answer("root"))))
	l.detach("root")
	l.awaitRequests(1, "root")
	id := l.sessions()["root"].GetId()
	const watchers = 20
	for range watchers {
		l.send(coveyAPI+"Watch", l.token, fmt.Sprintf(`{"sessionId":%q,"deltas":true}`, id))
	}
	before := world.MemoryMB(l.Daemon())
	gate.Open()
	l.resume("root")
	if grown := world.MemoryMB(l.Daemon()) - before; grown > 250 {
		t.Errorf("the daemon grew by %.0f MB", grown)
	}
	l.contains(l.expect(http.StatusOK, coveyAPI+"ListEvents", l.token, naming(id)), words+s.Answer("root"))
}

func TestWebDesktopSaysWhenTheBrowserFails(t *testing.T) {
	u := newUser(t)
	u.contains(u.exits(1, "desktop", "--browser", "false").Stderr, "false ended at once")
}

func TestWebDesktopKeepsTheTokenOffTheCommandLine(t *testing.T) {
	u := newUser(t)
	browser := filepath.Join(u.Home, "browser")
	u.must(os.WriteFile(browser, []byte("#!/bin/sh\necho \"$*\" > arguments\n"), 0o700))
	u.covey("desktop", "--browser", browser)
	u.eventually("the browser", func() bool { return strings.HasSuffix(u.read("arguments"), "\n") })
	path, isApp := strings.CutPrefix(strings.TrimSpace(u.read("arguments")), "--app=file://")
	stat, err := os.Stat(path)
	if !isApp || err != nil || stat.Mode().Perm() != 0o600 {
		t.Fatalf("the browser was given %q: %v, %v", u.read("arguments"), stat, err)
	}
	page, err := os.ReadFile(path)
	u.must(err)
	u.contains(string(page), u.loopback().url+"/#token=")
}
