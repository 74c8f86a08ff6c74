package sandboxtest

import (
	"fmt"
	"os"
	"strings"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
)

// These cases expect the image of package podman.
func imageCases() []conformance {
	image := needing(Image, Overlays)
	return []conformance{
		{"a container keeps nothing that it was lent", loansAreReturned, image},
		{"a container has its image's programs and variables", imageIsUsed, image},
		{"what a container makes belongs to the user", filesAreTheUsers, image},
		{"long scripts and answers pass whole", longMessagesPass, nil},
		{"no setting or grant opens a shared host's folders", hostIsSealed, image},
	}
}

func loansAreReturned(w *world) {
	w.write(w.outside+"/a", "canary")
	w.write(w.state("sibling-upper/a"), "canary")
	for _, a := range w.both() {
		a.prints(`find /.covey/host -type f; grep -c -e /.covey/host -e " /.covey/shelf" /proc/self/mounts || true`, "0")
		a.neverPrints(`cat "$OUTSIDE/a" ` + w.state("sibling-upper/a"))
		a.prints(`grep -h '^Cap[IPEA]' /proc/1/task/*/status | cut -f2 | sort -u`, "0000000000000000")
		a.cannot(`: < /proc/1/environ`, `: < /proc/1/mem`, `: >> /.covey/bin/covey-worker`, `env | grep COVEY_WORKER`)
		w.spares(a, w.outside+"/a", `mkdir -p "$OUTSIDE"; echo new > "$OUTSIDE/a"`)
	}
}

func imageIsUsed(w *world) {
	w.env = append(w.env, "PATH=/callers/bin:"+os.Getenv("PATH"), "GOROOT=/callers/go", "SET_BY_BOTH=caller")
	for _, a := range w.both() {
		a.prints(`echo $PATH $SET_BY_IMAGE $SET_BY_BOTH; mkdir ~/.own`, "/usr/bin:/.covey/bin image caller")
		if w.has(UserFolders) {
			a.prints(`echo $GOROOT`, "")
		}
	}
	w.holds(w.home+"/.own", "")
}

func filesAreTheUsers(w *world) {
	for _, a := range w.both() {
		a.can(`mktemp -d -p .; mkdir /tmp/folder; : > file`)
	}
	if others := w.host(fmt.Sprint(`find . ! -user `, os.Getuid())); others != "" {
		w.Errorf("another user owns %s", others)
	}
}

func longMessagesPass(w *world) {
	a := w.start(w.rootSpec())
	line := strings.Repeat("0123456789", 10_000)
	if a.can(`for i in $(seq 50); do echo `+line+`; done`) != strings.TrimSpace(strings.Repeat(line+"\n", 50)) {
		w.Error("the answer was changed on its way")
	}
}

func hostIsSealed(w *world) {
	if w.has(UserFolders) {
		w.Skip("the host is the user's own")
	}
	w.write(w.outside+"/a", "canary")
	w.write(w.home+"/.npmrc", "canary")
	w.env = append(w.env, "GOCACHE="+w.outside)
	spec := w.rootSpec()
	spec.Settings.Writable, spec.Agent.Writable = []string{w.outside}, []string{w.outside}
	spec.Grant = &hostv1.Grant{Readable: []string{w.outside}, Writable: []string{w.outside + "/a"}}
	a := w.start(spec)
	a.neverPrints(`cat "$OUTSIDE/a" ~/.npmrc`)
	a.cannot(`"$PROBE" dial-tcp ` + w.server().Listener.Addr().String())
	a.can(`echo kept > ~/note`)
	a.stop()
	w.start(spec).prints(`cat ~/note`, "kept")

	w.write(w.project+"/plans/a", "canary")
	w.write(w.state("view/plans/a"), "view")
	reader := w.readerSpec()
	reader.Mounts[0].Layers, reader.Agent.Writable = []string{w.state("view")}, []string{w.project + "/plans"}
	w.start(reader).prints(`cat plans/a`, "view")

	spec.Grant = &hostv1.Grant{Unconfined: true}
	_, err := w.backend.Start(w.Context(), spec)
	w.says(err, "outside its sandbox")
}
