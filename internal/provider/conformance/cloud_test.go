package conformance

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/covey-dev/covey/internal/provider"
)

const awsKeys = `{"Version":1,"Code":"Success","AccessKeyId":"%s","SecretAccessKey":"secret","Expiration":"2099-01-01T00:00:00Z"}`

// issuer stands for every service that hands out credentials.
func issuer(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
	switch action, path := r.FormValue("Action"), r.URL.Path; {
	case action != "":
		fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%[1]s</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>
			<SessionToken>t</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></%[1]sResponse>`, action)
	case path == "/federation/credentials" && r.Header.Get("X-Amz-Sso_bearer_token") == "signed-on":
		fmt.Fprint(w, `{"roleCredentials":{"accessKeyId":"SSO","secretAccessKey":"secret","sessionToken":"t","expiration":4000000000000}}`)
	case path == "/container" && r.Header.Get("Authorization") == "token":
		fmt.Fprintf(w, awsKeys, "CONTAINER")
	case path == "/latest/api/token", strings.HasSuffix(path, "/security-credentials/"):
		fmt.Fprint(w, "role")
	case strings.HasSuffix(path, "/security-credentials/role"):
		fmt.Fprintf(w, awsKeys, "MACHINE")
	case path == "/gcloud/token":
		fmt.Fprint(w, `{"access_token":"for-gcloud","token_type":"Bearer","expires_in":3600}`)
	case strings.HasSuffix(path, "/token"):
		fmt.Fprintf(w, `{"access_token":"for-%s","token_type":"Bearer","expires_in":3600}`, r.FormValue("client_id")+r.Header.Get("Metadata-Flavor"))
	default:
		http.NotFound(w, r)
	}
}

func TestCloudCredentialsComeFromTheCallersChain(t *testing.T) {
	type files = map[string]string
	for want, test := range map[string]struct {
		route, env string
		files      files
	}{
		"ENV":        {"converse", "AWS_ACCESS_KEY_ID=ENV AWS_SECRET_ACCESS_KEY=secret", nil},
		"PROFILE":    {"bedrock-messages", "AWS_PROFILE=p", files{".aws/credentials": "[p]\naws_access_key_id=PROFILE\naws_secret_access_key=secret"}},
		"PROCESS":    {"converse", "KEYS=" + fmt.Sprintf(awsKeys, "PROCESS"), files{".aws/config": "[default]\ncredential_process=echo $KEYS"}},
		"AssumeRole": {"converse", "", files{".aws/config": "[default]\nrole_arn=arn:role\nsource_profile=p\n[profile p]\naws_access_key_id=A\naws_secret_access_key=B"}},
		"SSO": {"converse", "", files{
			".aws/config": "[default]\nsso_session=s\nsso_account_id=1\nsso_role_name=r\n[sso-session s]\nsso_region=us-east-1\nsso_start_url=ISSUER",
			fmt.Sprintf(".aws/sso/cache/%x.json", sha1.Sum([]byte("s"))): `{"accessToken":"signed-on","expiresAt":"2099-01-01T00:00:00Z"}`,
		}},
		"AssumeRoleWithWebIdentity": {"converse", "AWS_WEB_IDENTITY_TOKEN_FILE=~/jwt AWS_ROLE_ARN=arn:role", files{"jwt": "jwt"}},
		"CONTAINER":                 {"converse", "AWS_CONTAINER_CREDENTIALS_FULL_URI=ISSUER/container AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=~/t", files{"t": "token\n"}},
		"MACHINE":                   {"converse", "", nil},
		"for-gcloud": {"vertex-gemini", "", files{
			".config/gcloud/application_default_credentials.json": `{"type":"external_account_authorized_user","token_url":"ISSUER/gcloud/token",
				"audience":"a","client_id":"c","client_secret":"s","refresh_token":"r"}`,
		}},
		"for-Google":    {"vertex-messages", "", nil},
		"for-principal": {"azure-responses", "AZURE_CLIENT_ID=principal AZURE_CLIENT_SECRET=s AZURE_TENANT_ID=t", nil},
		"for-az":        {"azure-chat", "PATH=~/bin", files{"bin/az": "#!/bin/sh\necho '{\"accessToken\":\"for-az\",\"expires_on\":4000000000}'"}},
	} {
		t.Run(want, func(t *testing.T) {
			m := newMock(t, routeNamed(test.route))
			var fetches atomic.Int32
			address := impersonate(t, m, func(w http.ResponseWriter, r *http.Request) { fetches.Add(1); issuer(w, r) })
			fill := strings.NewReplacer("ISSUER", address, "~", m.env.Home()).Replace
			m.env = append(m.env, strings.Fields(fill(test.env))...)
			for name, content := range test.files {
				write(t, filepath.Join(m.env.Home(), name), fill(content))
			}
			m.always = func(w http.ResponseWriter, r *http.Request) {
				if m.npm == "amazon-bedrock" {
					equal(t, "signature", r.Header.Get("Authorization"), signature(r, m.last().body.Raw, want))
				} else {
					equal(t, "token", r.Header.Get("Authorization"), "Bearer "+want)
				}
				m.reply(text("Hi."))(w, r)
			}
			c, model := converseAbout(t), m.client()
			c.step(model)
			first := fetches.Load()
			c.step(model)
			equal(t, "fetches after a second call", fetches.Load(), first)
		})
	}
}

// signature is what Amazon would work out from the request as it arrived.
func signature(r *http.Request, body, keyID string) string {
	_, signed, _ := strings.Cut(r.Header.Get("Authorization"), "SignedHeaders=")
	signed, _, _ = strings.Cut(signed, ",")
	again, _ := http.NewRequest(r.Method, "http://"+r.Host+r.RequestURI, bytes.NewBufferString(body))
	for name := range strings.SplitSeq(signed, ";") {
		if name != "host" && name != "content-length" {
			again.Header.Set(name, r.Header.Get(name))
		}
	}
	at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	keys := aws.Credentials{AccessKeyID: keyID, SecretAccessKey: "secret", SessionToken: r.Header.Get("X-Amz-Security-Token")}
	_ = v4.NewSigner().SignHTTP(r.Context(), keys, again, fmt.Sprintf("%x", sha256.Sum256([]byte(body))), "bedrock", "us-east-1", at)
	return again.Header.Get("Authorization")
}

func TestMissingCloudCredentialsSayWhatToSet(t *testing.T) {
	for name, want := range map[string]string{"converse": "AWS_PROFILE", "vertex-gemini": "gcloud auth", "azure-chat": "AZURE_API_KEY"} {
		m := newMock(t, routeNamed(name))
		impersonate(t, m, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusNotFound)
			_, _ = io.WriteString(w, "{}")
		})
		if failure := converseAbout(t).fail(m.client()); failure.Failure != provider.Fatal || !strings.Contains(failure.Message, want) {
			t.Errorf("%s: got %+v", name, *failure)
		}
	}
}

// impersonate takes away the mock's key, and points every credential service at a handler.
func impersonate(t *testing.T, m *mock, handler http.HandlerFunc) (address string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	delete(m.options(), "apiKey")
	m.env = append(isolated(t, server.Listener.Addr().String()), "PATH="+t.TempDir(), "AWS_ENDPOINT_URL="+server.URL, "AZURE_AUTHORITY_HOST="+server.URL)
	return server.URL
}
