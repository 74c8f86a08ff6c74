package bwrap

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/covey-dev/covey/sandbox/sandboxtest"
)

var subject = sandboxtest.Subject{New: New, Lacks: []sandboxtest.Ability{sandboxtest.Image}}

func TestMain(m *testing.M) { sandboxtest.Main(m, subject) }

func TestConformance(t *testing.T) { sandboxtest.Run(t, subject) }

func TestProbeSaysToInstallBubblewrapAndNoticesWhenItIs(t *testing.T) {
	worker, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	backend, path := New(worker), os.Getenv("PATH")
	t.Setenv("PATH", t.TempDir())
	if _, err := backend.Probe(t.Context()); err == nil || !strings.Contains(err.Error(), "install") {
		t.Errorf("without bubblewrap: %v", err)
	}
	t.Setenv("PATH", path)
	if _, err := backend.Probe(t.Context()); err != nil {
		t.Errorf("with bubblewrap: %v", err)
	}
	t.Setenv("PATH", t.TempDir())
	if _, err := backend.Probe(t.Context()); err != nil {
		t.Errorf("success was not remembered: %v", err)
	}
}

func TestProbeNamesWhatBarsUserNamespaces(t *testing.T) {
	refused := errors.New("bwrap: No permissions to create new namespace")
	for _, c := range []struct{ setting, value, want string }{
		{"user.max_user_namespaces", "0", "user.max_user_namespaces="},
		{"kernel.unprivileged_userns_clone", "0", "unprivileged_userns_clone=1"},
		{"kernel.apparmor_restrict_unprivileged_userns", "1", "AppArmor bars"},
		{"", "", "a container's"},
	} {
		err := explain(refused, false, func(name string) string { return map[string]string{c.setting: c.value}[name] })
		if !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s=%s: %v", c.setting, c.value, err)
		}
	}
}
