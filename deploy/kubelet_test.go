package deploy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"
)

const node = "node-1"

// kubelet stands in for the scheduler and for one node's kubelet. It runs sandbox pods in podman with
// only the volumes, user, capabilities and seccomp profile of their specs. It applies no resource
// limit, runtime class, AppArmor profile or network policy, and a pod's network is the test's.
type kubelet struct {
	*apiServer
	pods string // the path of the namespace's pods
	// claims are the folders that the hosts' volume claims lead to.
	claims map[string]string
	// profile is the file of the default seccomp profile.
	profile string
}

// withoutNewMountCalls writes podman's seccomp profile less the calls that gVisor has lacked, which
// then fail as they do there.
func withoutNewMountCalls(t *testing.T) string {
	profile, err := os.ReadFile("/usr/share/containers/seccomp.json")
	calls := regexp.MustCompile(`"(open_tree|move_mount|mount_setattr|fsopen|fsconfig|fsmount|fspick)"`)
	file := t.TempDir() + "/seccomp.json"
	must(t, err, os.WriteFile(file, calls.ReplaceAll(profile, []byte(`"no_$1"`)), 0o644))
	return file
}

func startKubelet(t *testing.T, s *apiServer, pods string, claims map[string]string) {
	k := kubelet{s, pods, claims, withoutNewMountCalls(t)}
	ctx, stop := context.WithCancel(context.Background())
	var work sync.WaitGroup
	t.Cleanup(func() { stop(); work.Wait() })
	work.Go(func() {
		running := map[string]context.CancelFunc{}
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			var list object
			_ = k.Call(ctx, http.MethodGet, k.pods+"?labelSelector=covey/host", nil, &list)
			for _, pod := range at[[]any](list, "items") {
				name := at[string](pod, "metadata", "name")
				if running[name] == nil {
					life, end := context.WithCancel(ctx)
					running[name] = end
					work.Go(func() { k.tend(life, name, at[object](pod, "spec")) })
				}
				if at[string](pod, "metadata", "deletionTimestamp") != "" {
					running[name]()
				}
			}
		}
	})
}

// tend takes a pod from scheduling to deletion. Life ends when the pod is to be deleted.
func (k kubelet) tend(life context.Context, name string, spec object) {
	ctx, path := context.WithoutCancel(life), k.pods+"/"+name
	wanted := at[string](spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms", 0, "matchFields", 0, "values", 0)
	binding := object{"metadata": object{"name": name}, "target": object{"name": node}}
	if wanted != node || k.Call(ctx, http.MethodPost, path+"/binding", binding, nil) != nil {
		return
	}
	report := func(phase string, state object) {
		var pod object
		if k.Call(ctx, http.MethodGet, path, nil, &pod) == nil {
			delete(at[object](pod, "metadata"), "resourceVersion")
			pod["status"] = object{"phase": phase, "containerStatuses": []object{{"name": at[string](spec, "containers", 0, "name"), "state": state}}}
			_ = k.Call(ctx, http.MethodPut, path+"/status", pod, nil) // It may have been deleted.
		}
	}
	if image := at[string](spec, "containers", 0, "image"); exec.Command("podman", "image", "exists", image).Run() != nil {
		report("Pending", object{"waiting": object{"reason": "ImagePullBackOff", "message": "no image " + image}})
	} else {
		said, err := k.run(life, name, spec, func() { report("Running", object{"running": object{}}) })
		report("Failed", object{"terminated": object{"reason": "Error", "exitCode": 1, "message": fmt.Sprint(said, err)}})
	}
	<-life.Done()
	_ = k.Call(ctx, http.MethodDelete, path+"?gracePeriodSeconds=0", nil, nil)
}

func (k kubelet) run(life context.Context, name string, spec object, started func()) (string, error) {
	arguments, err := k.arguments(spec)
	if err != nil {
		return "", err
	}
	// With keep-id the volume's owner is an ordinary user in the container, as on a real node.
	create := append([]string{"create", "--name", name, "--hostname", name, "--pull=never", "--userns=keep-id", "--network=host"}, arguments...)
	if out, err := exec.Command("podman", create...).CombinedOutput(); err != nil {
		return string(out), err
	}
	defer exec.Command("podman", "rm", "--force", "--time=0", name).Run() //nolint:errcheck // The test's folder goes anyway.
	started()
	out, err := exec.CommandContext(life, "podman", "start", "--attach", name).CombinedOutput()
	return string(out), err
}

func (k kubelet) arguments(spec object) ([]string, error) {
	only := at[object](spec, "containers", 0)
	security := at[object](only, "securityContext")
	arguments := []string{"--user", fmt.Sprint(security["runAsUser"], ":", security["runAsGroup"]), "--entrypoint", at[string](only, "command", 0)}
	for _, change := range []string{"drop", "add"} {
		for _, capability := range at[[]any](security, "capabilities", change) {
			arguments = append(arguments, fmt.Sprint("--cap-", change, "=", capability))
		}
	}
	profile := "unconfined"
	if at[string](security, "seccompProfile", "type") == "RuntimeDefault" {
		profile = k.profile
	}
	arguments = append(arguments, "--security-opt=seccomp="+profile)
	if at[bool](security, "readOnlyRootFilesystem") {
		arguments = append(arguments, "--read-only")
	}
	for _, variable := range at[[]any](only, "env") {
		arguments = append(arguments, "--env", at[string](variable, "name")+"="+at[string](variable, "value"))
	}
	// The API server adds a volume for a service account's token, unless the pod declines it.
	volume := k.claims[at[string](spec, "volumes", 0, "persistentVolumeClaim", "claimName")]
	if len(at[[]any](spec, "volumes")) != 1 || volume == "" {
		return nil, errors.New("a sandbox may have its host's volume and no other")
	}
	for _, mount := range at[[]any](only, "volumeMounts") {
		arguments = append(arguments, "--mount", fmt.Sprintf("type=bind,src=%s,dst=%s,ro=%t",
			filepath.Join(volume, at[string](mount, "subPath")), at[string](mount, "mountPath"), at[bool](mount, "readOnly")))
	}
	return append(arguments, at[string](only, "image")), nil
}
