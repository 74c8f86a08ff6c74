package enterprise_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/settings"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/services/store/storetest"
)

// example returns the code block of a page that holds a text.
func example(t *testing.T, page, text string) string {
	t.Helper()
	for _, block := range regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile("../../docs/"+page))), -1) {
		if strings.Contains(block[1], text) {
			return block[1]
		}
	}
	t.Fatalf("%s has no example with %q", page, text)
	return ""
}

func script(t *testing.T, text string, env []string, programs ...string) *exec.Cmd {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", text)
	cmd.Env = append(env, "PATH="+os.Getenv("PATH"))
	return cmd
}

func wantOutput(t *testing.T, cmd *exec.Cmd, wants ...string) {
	t.Helper()
	output, err := cmd.CombinedOutput()
	for _, want := range append(wants, "") {
		if err != nil || !strings.Contains(string(output), want) {
			t.Fatalf("%s\ngave %v, without %q:\n%s", cmd, err, want, output)
		}
	}
}

func TestTheAPIExamplesWorkAsPrinted(t *testing.T) {
	w := newWorld(t)
	id := w.start(w.red, "Fix the cart")
	env := []string{"COVEY_SERVER=" + w.url, "COVEY_TOKEN=" + adminToken("red"), "SESSION=" + id, "CURL_CA_BUNDLE=" + w.ca, "SSL_CERT_FILE=" + w.ca}
	first := example(t, "api.md", "covey_api()")
	t.Run("curl", func(t *testing.T) {
		wantOutput(t, script(t, first+example(t, "api.md", "steer-1")+example(t, "api.md", "ListAudit"), env, "curl", "jq"),
			`"ACCESS_ADMIN"`, "Fix the cart\n", `"seq"`, "token:admin_token_file Prompt\ntoken:admin_token_file Prompt\n")
		wantOutput(t, script(t, first+`covey_api CoveyService/GetSession '{"sessionId": "x"}'`, env), `"not_found"`)
		wantOutput(t, script(t, first+`covey_api CoveyService/Watch '{"sessionId": "x"}'`, env), `{"error":{"code":"not_found"`)
		wantOutput(t, script(t, first+`covey_api CoveyService/ListSessions '{"opne": true}'`, env), `"invalid_argument"`, "opne")
		wantOutput(t, script(t, first+`covey_api CoveyService/Watch '{'`, env), `"invalid_argument"`)
		wantOutput(t, script(t, first+`COVEY_TOKEN= covey_api CoveyService/ListSessions '{}'`, env), `"unauthenticated"`)

		watch := script(t, first+example(t, "api.md", "/Watch"), env)
		watch.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		lines := bufio.NewScanner(must(watch.StdoutPipe()))
		check(t, watch.Start())
		defer func() { _, _ = syscall.Kill(-watch.Process.Pid, syscall.SIGKILL), watch.Wait() }()
		for lines.Scan() && !strings.Contains(lines.Text(), "live") {
			if strings.Contains(lines.Text(), "Add a test too.") {
				w.append(id, &coveyv1.Notice{Text: "live"})
			}
		}
		if !strings.Contains(lines.Text(), `"notice"`) {
			t.Errorf("the watch ended with %q", lines.Text())
		}
	})
	t.Run("grpcurl", func(t *testing.T) {
		wantOutput(t, script(t, example(t, "api.md", "grpcurl"), env, "grpcurl"), "covey.v1.CoveyService.Watch", "Fix the cart")
	})
}

func TestTheExampleSettingsAreValid(t *testing.T) {
	strict, cfg := json.NewDecoder(strings.NewReader(example(t, "administration.md", `"tenants"`))), &settings.Config{}
	strict.DisallowUnknownFields()
	check(t, strict.Decode(cfg))
	check(t, cfg.Tenants.Validate())
	check(t, cfg.Gateway.OIDC.Validate())
}

func TestABackupRestoresAsPrinted(t *testing.T) {
	serve := func(url string) *world {
		s := must(store.OpenPostgres(url))
		t.Cleanup(func() { s.Close() })
		check(t, s.Migrate(t.Context()))
		return worldOn(t, s)
	}
	source, target := storetest.Postgres(t), storetest.Postgres(t)
	w := serve(source)
	values, _ := w.belongings()
	id, member := values["session_id"], w.token("m", coveyv1.Access_ACCESS_MEMBER)
	check(t, w.callModel(id, "acme/large", nil))
	contents := func(w *world) string {
		return fmt.Sprint(w.holdings(id), w.audit(w.red, &coveyv1.ListAuditRequest{}), must(w.admin.GetQuota(w.red, &coveyv1.GetQuotaRequest{})))
	}
	cmd := script(t, example(t, "administration.md", "pg_dump")+example(t, "administration.md", "pg_restore"),
		[]string{"DATABASE_URL=" + source, "EMPTY_DATABASE_URL=" + target}, "pg_dump", "pg_restore")
	cmd.Dir = t.TempDir()
	wantOutput(t, cmd)

	restored := serve(target)
	if got, want := contents(restored), contents(w); got != want {
		t.Errorf("restored\n%s\nfrom\n%s", got, want)
	}
	must(restored.Prompt(restored.as(member.GetSecret()), &coveyv1.PromptRequest{SessionId: id, Text: "go on"}))
	if must(restored.gateway.Jobs.Get(t.Context(), id)) == nil {
		t.Error("the open job has lost its configuration")
	}
}
