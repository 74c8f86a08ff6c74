package e2e_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	s "github.com/covey-dev/covey/e2e/scripted"
)

func needPrograms(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%s is not installed", program)
		}
	}
}

// released returns the file of `make dist` whose name ends so, and the version in that name.
func released(t *testing.T, ending string) (path, version string) {
	t.Helper()
	dist := os.Getenv("COVEY_TEST_DIST")
	if dist == "" {
		t.Skip("`make test-dist` runs this")
	}
	paths, _ := filepath.Glob(filepath.Join(dist, "covey_*"+ending))
	if len(paths) != 1 {
		t.Fatalf("%s should hold one *%s: %q", dist, ending, paths)
	}
	check := exec.Command("sh", "-c", `grep -F "$0" SHA256SUMS | sha256sum -c`, filepath.Base(paths[0]))
	check.Dir = dist
	if output, err := check.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return paths[0], strings.TrimSuffix(strings.TrimPrefix(filepath.Base(paths[0]), "covey_"), ending)
}

// doFirstJob has an agent and a subagent change files, and takes it all back.
func (u *user) doFirstJob() {
	u.t.Helper()
	u.Model.Script("first", s.Edit("README.md", "A project", "My project"), s.Task("helper"))
	u.Model.Script("helper", s.Bash("cp README.md copy.md; stat -f -c %T ."), s.Call("grep", s.Args{"pattern": "My project"}))
	u.run("first")
	u.holds("copy.md", "My project.\n")
	u.contains(u.result("helper", 0), "overlay")
	u.contains(u.result("helper", 1), "copy.md")
	u.covey("undo")
	u.holds("README.md", "A project.\n")
	u.holds("copy.md", missing)
}

// tryInstalled uses the programs in bin with an empty home, as this user and, for root, as an ordinary one too.
func tryInstalled(t *testing.T, under []string, bin, version string) {
	const nobody = 65534
	ids := []int{os.Getuid()}
	if ids[0] == 0 {
		ids = append(ids, nobody)
	}
	for _, id := range ids {
		t.Run(fmt.Sprint("user ", id), func(t *testing.T) {
			u := newSerialUser(t)
			u.Bin, u.Under = bin, slices.Concat(under, []string{"env", "-C", u.Repo})
			if id != os.Getuid() {
				u.system("chown", "-R", fmt.Sprint(id, ":", id), u.Root)
				u.Under = append(u.Under, "setpriv", "--clear-groups", fmt.Sprint("--reuid=", id), fmt.Sprint("--regid=", id))
			}
			defer u.covey("stop")
			u.contains(u.covey("--version"), version+"\n")
			if report := u.covey("doctor"); strings.Contains(report, "warning") || !strings.Contains(report, version+",") {
				t.Errorf("doctor:\n%s", report)
			}
			u.doFirstJob()
		})
	}
}

// tryCompletions has each shell find Covey's script by itself, under a prefix, and complete a word.
func (u *user) tryCompletions(under []string, prefix string) {
	for shell, script := range map[string]string{
		"bash": `. /usr/share/bash-completion/bash_completion; _completion_loader covey
			COMP_WORDS=(covey resu) COMP_CWORD=1 COMP_LINE='covey resu' COMP_POINT=10; __start_covey; echo "${COMPREPLY[@]}"`,
		"zsh": `fpath+=($XDG_DATA_DIRS/zsh/site-functions); autoload compinit; compinit -u -D
			_describe() { print $completions }; words=(covey resu) CURRENT=2; $_comps[covey]`,
		"fish": `complete -C 'covey resu'`,
	} {
		u.t.Run(shell, func(t *testing.T) {
			needPrograms(t, shell)
			env := []string{"env", "-i", "HOME=" + u.Home, "PATH=" + prefix + "/bin:" + u.Vars["PATH"], "XDG_DATA_DIRS=" + prefix + "/share"}
			in := &user{u.World, t}
			in.contains(in.system(slices.Concat(under, env, []string{shell, "-c", script})...), "resume")
		})
	}
}

func TestTheArchiveWorksWhereverItIsUnpacked(t *testing.T) {
	archive, version := released(t, "_"+runtime.GOOS+"_"+runtime.GOARCH+".tar.gz")
	u := newUser(t)
	prefix := filepath.Join(u.Root, "my tools")
	u.system("mkdir", prefix)
	u.system("chmod", "755", u.Root, prefix)
	u.system("tar", "-xzf", archive, "--strip-components=1", "-C", prefix)
	tryInstalled(t, nil, prefix+"/bin", version)
	u.tryCompletions(nil, prefix)
}

// spareSystem returns a command that runs others where changes to the system's folders go to overlays.
func (u *user) spareSystem() []string {
	const script = `for folder in /usr /etc /var/lib/dpkg /var/log; do
			mkdir -p "$0$folder/upper" "$0$folder/work"
			mount -t overlay -o "lowerdir=$folder,upperdir=$0$folder/upper,workdir=$0$folder/work" overlay $folder
		done
		echo ready; exec sleep infinity`
	holder := exec.CommandContext(u.t.Context(), "unshare", "--mount", "--propagation", "private", "sh", "-ec", script, u.Root+"/system")
	holder.Stderr = os.Stderr
	output, err := holder.StdoutPipe()
	u.must(err)
	u.must(holder.Start())
	u.t.Cleanup(func() { _ = holder.Wait() })
	if !bufio.NewScanner(output).Scan() {
		u.t.Fatal("the overlays could not be mounted")
	}
	return []string{"nsenter", "--mount", "--target", strconv.Itoa(holder.Process.Pid)}
}

func TestTheDebInstallsWorksAndLeavesNothingBehind(t *testing.T) {
	needPrograms(t, "dpkg")
	if os.Getuid() != 0 {
		t.Skip("dpkg needs root")
	}
	deb, version := released(t, "_"+runtime.GOARCH+".deb")
	u := newUser(t)
	spare := u.spareSystem()
	// Stand-ins for AppArmor's programs come first on the PATH, so that the kernel is left alone.
	shell := func(script string) string {
		t.Helper()
		return u.system(slices.Concat(spare, []string{"sh", "-ec", "PATH=/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin; " + script, deb})...)
	}
	shell(`mkdir -p /etc/apparmor.d; cd /usr/local/sbin; ln -sf /bin/true aa-enabled; ln -sf /bin/false apparmor_parser`)
	shell(`dpkg --no-triggers -i "$0"; test ! -L /etc/apparmor.d/coveyd`)
	tryInstalled(t, spare, "/usr/bin", version)
	u.tryCompletions(spare, "/usr")

	shell(`cd /usr/local/sbin; rm apparmor_parser; printf '#!/bin/sh\necho "parser $*"' >apparmor_parser; chmod +x apparmor_parser`)
	u.contains(shell(`/var/lib/dpkg/info/covey.postinst configure; cat /etc/apparmor.d/coveyd`), "parser --replace /etc/apparmor.d/coveyd", "userns,")
	u.contains(shell(`dpkg --no-triggers --purge covey`), "parser --remove /etc/apparmor.d/coveyd")
	if left := shell(`find "` + u.Root + `/system" -name '*covey*' ! -type c`); left != "" {
		t.Errorf("left behind:\n%s", left)
	}
}
