package e2e_test

import (
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	s "github.com/covey-dev/covey/e2e/scripted"
)

func TestAnOldBubblewrapStillGivesOverlays(t *testing.T) {
	old := os.Getenv("COVEY_TEST_OLD_BWRAP")
	if old == "" {
		t.Skip("COVEY_TEST_OLD_BWRAP names no bubblewrap from before 0.11")
	}
	u := newUser(t)
	if strings.Contains(u.system(old, "--help"), "--overlay") {
		t.Fatalf("%s can mount overlays itself", old)
	}
	u.Vars["PATH"] = filepath.Dir(old) + ":" + u.Vars["PATH"]
	u.doFirstJob()
}

func TestWithoutUserNamespacesCommandsAskAndDoctorGivesTheRemedy(t *testing.T) {
	needPrograms(t, "unshare", "setpriv")
	u := newUser(t)
	// The setting belongs to the new namespace, in which Covey is an ordinary user.
	u.Under = []string{
		"unshare", "--map-user=1000", "--map-group=1000", "--keep-caps", "sh", "-ec",
		`echo 0 >/proc/sys/user/max_user_namespaces; exec setpriv --inh-caps=-all --ambient-caps=-all "$@"`, "sh",
	}
	u.contains(u.covey("doctor"), "shell commands ask", "sudo sysctl user.max_user_namespaces=", "gets a copy of the project")

	u.Model.Script("root", s.Write("../outside", "x"), s.Task("child"), s.Bash("touch unasked"))
	u.Model.Script("child", s.Write("merged", "x"))
	u.contains(u.exits(1, "run", s.Prompt("root")).Stderr, "nobody to approve a command", "user.max_user_namespaces=")
	u.holds("unasked", missing)
	u.holds("../outside", missing)
	u.holds("merged", "x")
}

func TestWithTheNetworkCutNothingTriesToLeave(t *testing.T) {
	needPrograms(t, "unshare", "ip", "strace")
	u := newUser(t)
	const inside = "COVEY_TEST_NETWORK_IS_CUT"
	if os.Getenv(inside) == "" { // The model must share the namespace, so the test runs itself there.
		output := u.system("env", inside+"=1", "COVEY_TEST_BIN="+u.Bin, "unshare", "--map-root-user", "--net", os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		u.contains(output, "--- PASS: "+t.Name())
		return
	}
	u.system("ip", "link", "set", "lo", "up")
	u.Model.Script("root", s.Bash("echo text >file"), s.Task("child"))
	u.Model.Script("child", s.Call("grep", s.Args{"pattern": "text"}), s.Edit("file", "text", "edited"))
	trace := filepath.Join(u.Root, "trace")
	// Strace follows the daemon and the sandboxes, and ends when they have.
	cmd := exec.CommandContext(u.context(), "strace", "-f", "--seccomp-bpf", "-qq", "-o", trace, "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-e", "signal=none",
		"sh", "-ec", `trap 'covey stop' EXIT; covey --version; covey doctor; covey models; covey run "$0"; covey stats; covey export`, s.Prompt("root"))
	u.Vars["PATH"] = u.Bin + ":" + u.Vars["PATH"]
	cmd.Dir, cmd.Env = u.Repo, u.Env()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	u.holds("file", "edited\n")

	calls, err := os.ReadFile(trace)
	u.must(err)
	reached := map[string]bool{}
	for _, match := range regexp.MustCompile(`sin6?_port=htons\((\d+)\)[^"]*"([^"]+)"`).FindAllStringSubmatch(string(calls), -1) {
		port, address := match[1], match[2]
		reached["http://"+address+":"+port] = true
		if !netip.MustParseAddr(address).Unmap().IsLoopback() || port == "53" {
			t.Errorf("something tried to reach port %s of %s", port, address)
		}
	}
	if !reached[u.Model.URL] {
		t.Errorf("the trace lacks even the model: %v", reached)
	}
}
