package policy

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const credentials = `
	~/.ssh ~/.gnupg $GNUPGHOME ~/.password-store $PASSWORD_STORE_DIR ~/.1password $XDG_CONFIG_HOME/op
	$XDG_DATA_HOME/keyrings $XDG_DATA_HOME/kwalletd ~/.pki ~/.vault-token $XDG_CONFIG_HOME/sops
	~/.netrc $NETRC ~/.git-credentials $XDG_CONFIG_HOME/git/credentials ~/.git-credential-cache
	$XDG_CACHE_HOME/git/credential $XDG_CONFIG_HOME/gh $GH_CONFIG_DIR $XDG_CONFIG_HOME/hub $XDG_CONFIG_HOME/glab-cli

	~/.aws $AWS_SHARED_CREDENTIALS_FILE $AWS_CONFIG_FILE $AWS_WEB_IDENTITY_TOKEN_FILE ~/.s3cfg ~/.boto
	~/.azure $AZURE_CONFIG_DIR $AZURE_FEDERATED_TOKEN_FILE ~/.config/gcloud $CLOUDSDK_CONFIG $GOOGLE_APPLICATION_CREDENTIALS
	~/.oci $XDG_CONFIG_HOME/doctl ~/.fly/config.yml $XDG_CONFIG_HOME/rclone ~/.pulumi/credentials.json
	~/.terraform.d/credentials.tfrc.json ~/.kube ~/.docker $DOCKER_CONFIG $XDG_CONFIG_HOME/containers/auth.json

	~/.cargo/credentials ~/.cargo/credentials.toml $CARGO_HOME/credentials $CARGO_HOME/credentials.toml
	~/.pypirc ~/.gem/credentials ~/.m2/settings-security.xml ~/.ivy2/.credentials ~/.sbt/.credentials
	$XDG_CONFIG_HOME/composer/auth.json $XDG_CONFIG_HOME/pypoetry/auth.toml ~/.pgpass ~/.my.cnf
	$XDG_CACHE_HOME/huggingface/token $XDG_CACHE_HOME/huggingface/stored_tokens $HF_HOME/token $HF_HOME/stored_tokens

	$XDG_DATA_HOME/opencode $XDG_CONFIG_HOME/opencode/opencode.json $XDG_CONFIG_HOME/opencode/opencode.jsonc
	$XDG_CONFIG_HOME/opencode/config.json ~/.opencode/opencode.json ~/.opencode/opencode.jsonc $OPENCODE_CONFIG
	$OPENCODE_CONFIG_DIR/opencode.json $OPENCODE_CONFIG_DIR/opencode.jsonc /etc/opencode/opencode.json /etc/opencode/opencode.jsonc
	$XDG_CONFIG_HOME/covey/covey.json $XDG_CONFIG_HOME/covey/covey.jsonc $COVEY_CONFIG
	$COVEY_CONFIG_DIR/covey.json $COVEY_CONFIG_DIR/covey.jsonc /etc/covey/covey.json /etc/covey/covey.jsonc
	~/.claude/.credentials.json ~/.claude.json ~/.codex/auth.json ~/.gemini/oauth_creds.json $XDG_CONFIG_HOME/github-copilot

	~/.mozilla $XDG_CONFIG_HOME/google-chrome $XDG_CONFIG_HOME/chromium ~/.bash_history ~/.zsh_history ~/.Xauthority $XAUTHORITY
`

// sockets are those that may lie outside /run and /tmp, which no sandbox shares.
const sockets = `
	$XDG_RUNTIME_DIR $SSH_AUTH_SOCK /var/snap/lxd/common/lxd/unix.socket /var/lib/lxd/unix.socket
	/var/lib/incus/unix.socket ~/.colima ~/.lima ~/.rd/docker.sock ~/.orbstack/run
`

// Hidden lists the absolute paths that no agent sees. They need not exist, and the disk is not read.
func (p Policy) Hidden() []string {
	tmux, _, _ := strings.Cut(p.Env.Get("TMUX"), ",")
	paths := []string{p.Env.DataDir(), tmux, strings.TrimPrefix(p.Env.Get("DOCKER_HOST"), "unix://")}
	paths = append(paths, filepath.SplitList(p.Env.Get("KUBECONFIG"))...)
	for pattern := range strings.FieldsSeq(credentials + sockets) {
		paths = append(paths, p.expand(pattern))
	}
	// A variable that is set to /dev/null or to the home folder names no secret.
	paths = slices.DeleteFunc(paths, func(path string) bool {
		return !filepath.IsAbs(path) || slices.Contains([]string{"/", "/tmp", "/dev/null", p.Env.Home(), p.Project}, path)
	})
	for _, path := range p.Settings.Hidden {
		paths = append(paths, p.userPath(p.Project, path))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Redacted lists the files that mix credentials with settings that builds need, such as a mirror's
// address. Agents see them as Redact leaves them.
func (p Policy) Redacted() []string {
	var paths []string
	for pattern := range strings.FieldsSeq(`
		~/.npmrc $NPM_CONFIG_USERCONFIG ~/.yarnrc ~/.yarnrc.yml ~/.bunfig.toml $XDG_CONFIG_HOME/pnpm/rc
		~/.gradle/gradle.properties $GRADLE_USER_HOME/gradle.properties ~/.m2/settings.xml
		~/.cargo/config.toml $CARGO_HOME/config.toml ~/.pip/pip.conf $XDG_CONFIG_HOME/pip/pip.conf $XDG_CONFIG_HOME/uv/uv.toml
		~/.gitconfig $XDG_CONFIG_HOME/git/config $XDG_CONFIG_HOME/go/env ~/.bazelrc ~/.terraformrc ~/.nuget/NuGet/NuGet.Config`) {
		if path := p.expand(pattern); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// Redact removes the credentials from a tool's settings, and leaves the file in its format.
func Redact(settings []byte) []byte {
	for _, rule := range redactions() {
		settings = rule.pattern.ReplaceAll(settings, []byte(rule.replacement))
	}
	return settings
}

type redaction struct {
	pattern     *regexp.Regexp
	replacement string
}

var redactions = sync.OnceValue(func() []redaction {
	const secretName = `(?:token|password|passphrase|secret|_auth|authident|extraheader|(?:api|access|secret|private|signing[.]?inmemory)[._-]?key)`
	return []redaction{
		{regexp.MustCompile(`(?i)(https?://)[^/\s"'<>]+@`), "$1"},
		{regexp.MustCompile(`(?is)(<(?:password|passphrase)>).*?(</(?:password|passphrase)>)`), "$1$2"},
		{regexp.MustCompile(`(?i)(key="(?:cleartext)?password"\s+value=")[^"]*`), "$1"},
		{regexp.MustCompile(`(?i)(\b(?:bearer|basic)[ \t]+|[{,][ \t]*(?:token|password)[ \t]*=[ \t]*"|_header=[^=\s]+=)[\w.~+/=-]{8,}`), "$1"},
		{regexp.MustCompile(`(?im)^[ \t]*[^\s=<\[]*` + secretName + `"?[ \t]*[=:](?:.*\\\r?\n)*.*\n?`), ""},
	}
})
