package e2e_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/covey-dev/covey/clients/web/webtest"
	s "github.com/covey-dev/covey/e2e/scripted"
)

func TestVSCodeSendsASelectionAnswersAnAskAndShowsChanges(t *testing.T) {
	if _, err := exec.LookPath("code-server"); err != nil {
		t.Skip(err)
	}
	u := newBrowserUser(t)
	vsix := filepath.Join(u.Home, "covey.vsix")
	u.build(webtest.Workspace(), "npm", "run", "package", "--workspace=vscode", "--", "--out", vsix)
	u.write("cart.txt", "one\ntwo\nthree\nfour\n")
	u.askBefore("sed *")
	u.Model.Script("root", s.Bash("sed -i s/two/TWO/ cart.txt"))
	u.detach("root")
	u.browse("vscode.mjs", vsix)
}
