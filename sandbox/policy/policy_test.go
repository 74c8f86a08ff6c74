package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/covey-dev/covey/internal/config"
)

func TestCredentialsAreDroppedAndSettingsKept(t *testing.T) {
	kept := strings.Fields(`PATH=/bin PWD=/p OLDPWD=/p GIT_AUTHOR_NAME=a GIT_CONFIG_KEY_0=a TOKENIZERS_PARALLELISM=0 MAX_TOKENS=1 KEYMAP=us
		AWS_REGION=a SSL_CERT_FILE=/c SSH_AUTH_SOCK=/s HTTPS_PROXY=http://u:p@proxy.example DATABASE_URL=postgres://u:p@localhost/test
		EMAIL=a@example.com ORIGIN=ssh://git@example.com/a WANTED_KEY=a`)
	dropped := strings.Fields(`OPENAI_API_KEY=a API_KEY_2=a GH_TOKEN=a npm_config__authToken=a npm_config__auth=a PGPASSWORD=a AWS_ACCESS_KEY_ID=a
		AWS_SESSION_TOKEN=a AWS_BEARER_TOKEN_BEDROCK=a AZURE_CLIENT_SECRET=a GITHUB_PAT=a GOOGLE_APPLICATION_CREDENTIALS=/a OPENCODE_AUTH_CONTENT=a
		OTEL_EXPORTER_OTLP_HEADERS=a REDIS_URL=redis://:p@db.example HOUSE=a`)
	p := Policy{Env: slices.Concat(kept, dropped), Settings: config.Sandbox{PassEnv: []string{"WANTED_KEY"}}}
	if got := p.Environment([]string{"HOUSE"}); !slices.Equal(got, kept) {
		t.Errorf("got %v, want %v", got, kept)
	}
}

func TestRedactKeepsEverythingButCredentials(t *testing.T) {
	for in, want := range map[string]string{
		"registry=https://m.example/\r\n//m.example:8080/:_authToken=canary\r\n_auth = canary\r\n": "registry=https://m.example/\r\n",
		"\ufeff_authToken=canary\nfund=false":                                                      "fund=false",
		"npmScopes:\n  a:\n    npmAuthToken: canary\n    npmAlwaysAuth: true\n":                    "npmScopes:\n  a:\n    npmAlwaysAuth: true\n",
		"org.gradle.jvmargs=-Xmx2g\nsigningInMemoryKey=can\\\n  ary\nrepoPassword: canary\n":       "org.gradle.jvmargs=-Xmx2g\n",
		"<server><id>a</id><password>\ncanary</password></server>":                                 "<server><id>a</id><password></password></server>",
		"index-url = https://u:canary@m.example/simple\n":                                          "index-url = https://m.example/simple\n",
		"[url \"https://canary@m.example/\"]\n\tinsteadOf = git@m.example:\n":                      "[url \"https://m.example/\"]\n\tinsteadOf = git@m.example:\n",
		"[http]\n\textraHeader = Authorization: Bearer canary\n[user]\n\temail = a@example.com\n":  "[http]\n[user]\n\temail = a@example.com\n",
		"a = { token = \"canarycanary\", url = \"b\" }\n":                                          "a = { token = \"\", url = \"b\" }\n",
		"build --remote_header=x-api-key=canarycanary\n":                                           "build --remote_header=x-api-key=\n",
		`<add key="ClearTextPassword" value="canary" />`:                                           `<add key="ClearTextPassword" value="" />`,
	} {
		if got := string(Redact([]byte(in))); got != want {
			t.Errorf("%q became %q, want %q", in, got, want)
		}
	}
}

func TestHiddenFollowsVariablesAndIgnoresUselessOnes(t *testing.T) {
	p := Policy{Project: "/p", Settings: config.Sandbox{Hidden: []string{"~/diary", "keys"}}, Env: strings.Fields(
		`HOME=/h XDG_DATA_HOME=/d KUBECONFIG=/k1:/k2 DOCKER_HOST=unix:///s TMUX=/t,1,0 AWS_CONFIG_FILE=/dev/null GNUPGHOME=/h/ NETRC=relative`)}
	hidden := p.Hidden()
	for path := range strings.FieldsSeq("/h/.ssh /d/covey /d/opencode /h/.config/covey/covey.jsonc /k1 /k2 /s /t /h/diary /p/keys") {
		if !slices.Contains(hidden, path) {
			t.Errorf("%s is not hidden", path)
		}
	}
	for _, path := range []string{"", "/dev/null", "/h", "relative"} {
		if slices.Contains(hidden, path) {
			t.Errorf("%q is hidden", path)
		}
	}
}

func TestAMissingCacheIsListedOnlyForAnInstalledTool(t *testing.T) {
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, "cargo"), nil, 0o755); err != nil {
		t.Fatal(err)
	}
	p := Policy{Project: home + "/p", Env: []string{"HOME=" + home, "PATH=" + home, "CARGO_HOME=" + home + "/rust"}}
	want := []Cache{{home + "/.cache", Private}, {home + "/rust/git", Shared}, {home + "/rust/registry", Shared}}
	if got := p.Caches(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	p.Settings.Writable, want[0].Sharing = []string{"~/.cache"}, Shared
	if got := p.Caches(); !slices.Equal(got, want) {
		t.Errorf("with the setting, got %v, want %v", got, want)
	}
}
