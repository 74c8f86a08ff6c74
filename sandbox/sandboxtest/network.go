package sandboxtest

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/covey-dev/covey/sandbox/egress"
)

func networkCases() []conformance {
	return []conformance{
		{"the root agent has the host's network", rootSharesNetwork, needing(HostNetwork)},
		{"a subagent has its own loopback, and a proxy", childHasOwnNetwork, needing(OwnNetwork, Overlays)},
		{"the host's sockets are out of reach", socketsAreHidden, needing(Confinement, Overlays)},
		{"the host's abstract sockets are too", abstractSocketsAreHidden, needing(Confinement, Overlays)},
	}
}

func (w *world) server() *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, "hello") }))
	w.Cleanup(server.Close)
	return server
}

func rootSharesNetwork(w *world) {
	a := w.start(w.rootSpec())
	a.prints(`"$PROBE" get `+w.server().URL, "200 hello")
	const resolver = `cat /etc/resolv.conf 2>/dev/null || true`
	if w.has(HostDisk) {
		a.prints(resolver, w.host(resolver))
	}
}

func childHasOwnNetwork(w *world) {
	address := w.server().Listener.Addr().String()
	alias := strings.Replace(address, "127.0.0.1", egress.HostAlias, 1)
	a := w.start(w.childSpec("closed"))
	a.can(`"$PROBE" listen ` + address)
	a.cannot(`"$PROBE" dial-tcp ` + address)
	a.can(`"$PROBE" get http://` + alias + ` | grep '^403 .*allow_hosts'`)

	spec := w.childSpec("open")
	spec.Settings.AllowHosts = []string{alias}
	w.start(spec).prints(`"$PROBE" get http://`+alias, "200 hello")
}

func (w *world) listen(address string) {
	listener, err := net.Listen("unix", address)
	if err != nil {
		w.Fatal(err)
	}
	w.Cleanup(func() { listener.Close() })
	w.host(`"$PROBE" dial-unix ` + address)
}

func socketsAreHidden(w *world) {
	w.host(`mkdir -p ` + w.state("run"))
	sockets := []string{w.outside + "/agent", w.outside + "/unheard-of", w.state("run/socket")}
	for _, socket := range sockets {
		w.listen(socket)
	}
	w.listen(w.project + "/own")
	w.env = append(w.env, "SSH_AUTH_SOCK="+sockets[0])
	agents := w.both()
	agents[0].can(`"$PROBE" dial-unix own`)
	for _, a := range agents {
		a.prints(`echo $SSH_AUTH_SOCK; find /run -type s`, "")
		for _, socket := range sockets {
			a.cannot(`"$PROBE" dial-unix ` + socket)
		}
	}
}

func abstractSocketsAreHidden(w *world) {
	w.listen("@" + w.root)
	agents := w.both()
	agents[1].cannot(`"$PROBE" dial-unix @` + w.root)
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	var major, minor int
	if _, _ = fmt.Sscanf(string(release), "%d.%d", &major, &minor); major*100+minor < 612 {
		w.Skip("only Linux 6.12 and later can keep them from the root agent")
	}
	agents[0].cannot(`"$PROBE" dial-unix @` + w.root)
}
