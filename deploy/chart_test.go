package deploy

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/sandbox/kubernetes"
	"github.com/covey-dev/covey/sandbox/sandboxtest/podman"
	"github.com/covey-dev/covey/services/settings"
)

const upgradeValues = `
image: {tag: next, pullSecrets: [{name: login}]}
dashboard: {enabled: true}
worker: {autoscaling: {enabled: true}}
host: {autoscaling: {enabled: true}}
sandbox: {runtimeClassName: strong, allowedImages: ["team/*"]}
`

// productionValues name only what an admin has made.
const productionValues = `
image: {registry: registry.example/team/}
postgres: {existingSecret: own}
redis: {existingSecret: own}
temporal: {address: "temporal.example:7233", apiKeySecret: own, tlsSecret: own}
bucket: {url: "gs://checkpoints", existingSecret: own}
internalTLS: {existingSecret: own}
gateway: {tls: {existingSecret: own}}
worker: {secretFiles: [own]}
sandbox: {createNamespace: false}
networkPolicy: {metricsFrom: [{namespaceSelector: {matchLabels: {team: watchers}}}]}
config:
  sandbox: {allow_hosts: ["*.example"]}
  tenants: {acme: {admins: ["group:platform"]}}
  gateway: {oidc: {issuer: "https://login.example", client_id: covey}}
  accounts:
    acme: {model: anthropic/any, env: {ANTHROPIC_API_KEY: "{file:/etc/covey/secrets/own/api-key}"}}
`

func (s *apiServer) addNamespace(t *testing.T, name, level string) {
	s.post(t, "/api/v1/namespaces", object{"metadata": object{"name": name, "labels": object{"pod-security.kubernetes.io/enforce": level}}})
}

func (s *apiServer) release(t *testing.T, verb, namespace, values string, more ...string) {
	t.Helper()
	must(t, os.WriteFile(s.folder+"/values.yaml", []byte(values), 0o600))
	out, err := s.helm(append([]string{verb, "covey", "./helm", "--namespace", namespace, "-f", "values.yaml"}, more...)...)
	if must(t, err); strings.Contains(strings.ToLower(out), "warning") {
		t.Errorf("helm %s warns: %s", verb, out)
	}
}

// all returns the objects of some kinds in a release's two namespaces, by "namespace/name".
func (s *apiServer) all(t *testing.T, namespace string, kinds ...string) map[string]object {
	found := map[string]object{}
	for _, namespace := range []string{namespace, namespace + "-sandboxes"} {
		for _, kind := range kinds {
			group, resource := filepath.Split(kind)
			for _, item := range at[[]any](s.get(t, group+"namespaces/"+namespace+"/"+resource+"?labelSelector=app.kubernetes.io/name%3Dcovey"), "items") {
				found[namespace+"/"+at[string](item, "metadata", "name")] = item.(object)
			}
		}
	}
	return found
}

func (s *apiServer) workloads(t *testing.T, namespace string) map[string]object {
	return s.all(t, namespace, "/apis/apps/v1/deployments", "/apis/apps/v1/statefulsets", "/apis/batch/v1/jobs")
}

func TestOnAnAPIServer(t *testing.T) {
	podman.Need(t)
	s := startAPIServer(t)
	s.addNamespace(t, "covey", "restricted")
	s.post(t, "/apis/node.k8s.io/v1/runtimeclasses", object{"metadata": object{"name": "strong"}, "handler": "strong"})
	s.release(t, "install", "covey", "{}", "-f", "helm/values-trial.yaml")
	secrets, before := s.all(t, "covey", "/api/v1/secrets"), s.workloads(t, "covey")
	s.release(t, "upgrade", "covey", upgradeValues, "-f", "helm/values-trial.yaml", "--set=sandbox.warm=1")

	t.Run("an upgrade keeps the secrets and migrates anew", func(t *testing.T) {
		for name, secret := range s.all(t, "covey", "/api/v1/secrets") {
			if twin := secrets["covey/"+filepath.Base(name)]; !reflect.DeepEqual(secret["data"], twin["data"]) {
				t.Errorf("the secret %s changed, or differs between the namespaces", name)
			}
		}
		after := s.workloads(t, "covey")
		maps.DeleteFunc(after, func(name string, _ object) bool { return before[name] != nil })
		if added := slices.Collect(maps.Keys(after)); len(added) != 1 || !strings.HasPrefix(added[0], "covey/covey-migrate-") {
			t.Errorf("the upgrade added %q, want one migration", added)
		}
	})
	t.Run("the dashboard is shipped", func(t *testing.T) {
		if text := at[string](s.get(t, "/api/v1/namespaces/covey/configmaps/covey-dashboard"), "data", "covey.json"); !json.Valid([]byte(text)) {
			t.Errorf("the dashboard is %q", text)
		}
	})
	t.Run("all but sandboxes meet restricted Pod Security", s.podsAreRestricted)
	t.Run("budgets, autoscalers, policies and services each find their pods", s.selectorsMatch)
	t.Run("each role of a trial loads its configuration", func(t *testing.T) {
		if c := s.load(t, "covey", settings.RoleHost); !strings.HasPrefix(c.Bucket, "s3://covey?") || c.Host.Advertise != "192.0.2.1:7401" {
			t.Errorf("a host has the bucket %q and the address %q", c.Bucket, c.Host.Advertise)
		}
		for _, role := range []settings.Role{settings.RoleGateway, settings.RoleWorker, settings.RoleMigrate} {
			if c := s.load(t, "covey", role); !strings.HasSuffix(c.Postgres, "@covey-postgres.covey.svc/covey?sslmode=disable") {
				t.Errorf("%s has the database %q", role, c.Postgres)
			}
		}
	})
	t.Run("existing secrets reach their roles", func(t *testing.T) { s.testProduction(t, secrets["covey/covey-internal-tls"]) })
	t.Run("wrong values are refused by name", func(t *testing.T) {
		for values, cause := range map[string]string{
			"sandbox.warn=1": "warn", "gateway.replicas=0": "replicas", "bucket.url=ftp://a": "bucket", "trial.enabled=false": "values-trial.yaml",
			"sandbox.namespace=default": "sandbox.namespace",
		} {
			_, err := s.helm("template", "./helm", "-f", "helm/values-trial.yaml", "--set", values)
			says(t, err, cause)
		}
	})
	t.Run("sandboxes", s.testSandboxes)
}

func (s *apiServer) podsAreRestricted(t *testing.T) {
	admit := func(template object) error {
		spec := at[object](template, "spec")
		spec["serviceAccountName"], spec["serviceAccount"] = "covey-worker", "covey-worker" // It must exist where the pod is tried.
		return s.Call(t.Context(), http.MethodPost, "/api/v1/namespaces/covey/pods?dryRun=All", object{"metadata": object{"name": "tried"}, "spec": spec}, nil)
	}
	workloads := s.workloads(t, "covey")
	if len(workloads) != 8 {
		t.Errorf("got %v, want four roles and four servers", slices.Collect(maps.Keys(workloads)))
	}
	for name, workload := range workloads {
		spec := at[object](workload, "spec", "template", "spec")
		if claim := at[string](workload, "spec", "volumeClaimTemplates", 0, "metadata", "name"); claim != "" {
			spec["volumes"] = append(at[[]any](spec, "volumes"), object{"name": claim, "persistentVolumeClaim": object{"claimName": claim}})
		}
		if err := admit(object{"spec": spec}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	says(t, admit(at[object](s.get(t, "/api/v1/namespaces/covey-sandboxes/podtemplates/covey-sandbox"), "template")), "violates PodSecurity")
}

func (s *apiServer) selectorsMatch(t *testing.T) {
	pods := s.all(t, "covey", "/api/v1/podtemplates")
	for name, workload := range s.workloads(t, "covey") {
		component := at[string](workload, "metadata", "labels", "app.kubernetes.io/component")
		pods[filepath.Dir(name)+"/covey-"+component] = at[object](workload, "spec")
	}
	for _, c := range []struct {
		kind     string
		selector []any
		count    int
	}{
		{"/apis/policy/v1/poddisruptionbudgets", []any{"spec", "selector", "matchLabels"}, 3},
		{"/apis/networking.k8s.io/v1/networkpolicies", []any{"spec", "podSelector", "matchLabels"}, len(pods)},
		{"/api/v1/services", []any{"spec", "selector"}, 5},
	} {
		found := s.all(t, "covey", c.kind)
		if len(found) != c.count {
			t.Errorf("there are %d of %s, want %d", len(found), c.kind, c.count)
		}
		for name, item := range found {
			for label, value := range at[object](item, c.selector...) {
				if at[string](pods[name], "template", "metadata", "labels", label) != value {
					t.Errorf("%s %s misses its pods by %s", c.kind, name, label)
				}
			}
		}
	}
	for namespace, role := range map[string]string{"covey": "worker", "covey-sandboxes": "host"} {
		target := at[object](s.get(t, "/apis/autoscaling/v2/namespaces/"+namespace+"/horizontalpodautoscalers/covey-"+role), "spec", "scaleTargetRef")
		s.get(t, "/apis/apps/v1/namespaces/"+namespace+"/"+strings.ToLower(at[string](target, "kind"))+"s/"+at[string](target, "name")+"/scale")
	}
}

func (s *apiServer) testProduction(t *testing.T, certificate object) {
	s.addNamespace(t, "live", "restricted")
	s.addNamespace(t, "live-sandboxes", "privileged")
	for _, namespace := range []string{"live", "live-sandboxes"} {
		s.post(t, "/api/v1/namespaces/"+namespace+"/secrets", object{
			"metadata": object{"name": "own"}, "data": certificate["data"], "stringData": object{"url": "the URL", "api-key": "the key"},
		})
	}
	s.release(t, "install", "live", productionValues)
	if made := s.all(t, "live", "/api/v1/secrets"); len(made) > 0 {
		t.Errorf("the chart made the secrets %v", slices.Collect(maps.Keys(made)))
	}
	worker, host, gateway := s.load(t, "live", settings.RoleWorker), s.load(t, "live", settings.RoleHost), s.load(t, "live", settings.RoleGateway)
	got := []any{
		worker.Accounts["acme"].Env["ANTHROPIC_API_KEY"], gateway.Temporal.APIKey, host.Redis, host.Sandbox.Backend, host.Sandbox.AllowHosts,
		at[string](s.workloads(t, "live")["live/covey-worker"], "spec", "template", "spec", "containers", 0, "image"),
	}
	if want := []any{"the key", "the key", "the URL", "kubernetes", []string{"*.example"}, "registry.example/team/covey:0.1.0"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// furnish writes under root the files that a role's pod would have, and returns its container and its
// variables. The configuration names those files as they are under seenAt.
func (s *apiServer) furnish(t *testing.T, namespace string, role settings.Role, root, seenAt string) (only object, env config.Env) {
	var spec object
	for name, workload := range s.workloads(t, namespace) {
		if strings.HasPrefix(filepath.Base(name), "covey-"+string(role)) {
			spec, namespace = at[object](workload, "spec", "template", "spec"), filepath.Dir(name)
		}
	}
	only = at[object](spec, "containers", 0)
	data := func(kind, name string) map[string]string {
		files := map[string]string{}
		for key, value := range at[object](s.get(t, "/api/v1/namespaces/"+namespace+"/"+kind+"/"+name), "data") {
			if files[key] = strings.ReplaceAll(value.(string), "/etc/covey", seenAt+"/etc/covey"); kind == "secrets" {
				plain, _ := base64.StdEncoding.DecodeString(value.(string))
				files[key] = string(plain)
			}
		}
		return files
	}
	volumes := map[string]map[string]string{}
	for _, volume := range at[[]any](spec, "volumes") {
		for kind, name := range map[string]string{"secrets": at[string](volume, "secret", "secretName"), "configmaps": at[string](volume, "configMap", "name")} {
			if name != "" {
				volumes[at[string](volume, "name")] = data(kind, name)
			}
		}
	}
	for _, mount := range at[[]any](only, "volumeMounts") {
		for name, content := range volumes[at[string](mount, "name")] {
			folder := root + at[string](mount, "mountPath")
			must(t, os.MkdirAll(folder, 0o700), os.WriteFile(folder+"/"+name, []byte(content), 0o600))
		}
	}
	for _, variable := range at[[]any](only, "env") {
		value := at[string](variable, "value")
		if secret := at[object](variable, "valueFrom", "secretKeyRef"); secret != nil {
			value = data("secrets", at[string](secret, "name"))[at[string](secret, "key")]
		}
		value += map[string]string{"status.podIP": "192.0.2.1", "metadata.name": "pod"}[at[string](variable, "valueFrom", "fieldRef", "fieldPath")]
		env = append(env, at[string](variable, "name")+"="+value)
	}
	return only, env
}

// load gives the server's own loader the files and variables that a role's pod would have.
func (s *apiServer) load(t *testing.T, namespace string, role settings.Role) *settings.Config {
	root := t.TempDir()
	only, env := s.furnish(t, namespace, role, root, root)
	c, err := settings.Load(root+at[string](only, "command", 3), settings.Role(at[string](only, "command", 1)), env)
	must(t, err)
	if role != settings.RoleMigrate {
		_, err := c.InternalTLS.Mutual()
		must(t, err)
	}
	if o := kubernetes.InCluster(env); role == settings.RoleHost && (o.Pod != "pod" || o.IP != "192.0.2.1" || o.Template != "covey-sandbox" || o.Listen != ":7710") {
		t.Errorf("a host's back end has the options %+v", o)
	}
	return c
}
