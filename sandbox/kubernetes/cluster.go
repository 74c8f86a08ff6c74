package kubernetes

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/covey-dev/covey/sandbox/container"
)

// stateVolume names the volume of the host's pod that holds the host's folder.
const stateVolume = "state"

type object = map[string]any

// pod is what this package reads of one.
type pod struct {
	Metadata struct{ Name, UID string }
	Spec     struct {
		NodeName   string
		Volumes    []object
		Containers []struct {
			VolumeMounts []struct{ Name, MountPath string }
		}
	}
	Status struct {
		Phase, Message    string
		Conditions        []struct{ Status, Message string }
		ContainerStatuses []struct {
			State struct{ Waiting, Terminated *cause }
		}
	}
}

type cause struct{ Reason, Message string }

// cluster is the host's namespace, and its own place in it.
type cluster struct {
	container.API
	host     pod
	volume   object
	folder   string // where the host has the volume
	template template
}

// bearer signs requests with a token that the kubelet replaces from time to time.
type bearer struct {
	file string
	next http.RoundTripper
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := os.ReadFile(b.file)
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	return b.next.RoundTrip(request)
}

func join(ctx context.Context, options Options) (*cluster, error) {
	if options.Pod == "" || options.Template == "" || options.IP == "" {
		return nil, errors.New("pods are made only by a sandbox host that Covey's Helm chart has started")
	}
	namespace, namespaceErr := os.ReadFile(filepath.Join(options.Account, "namespace"))
	authority, authorityErr := os.ReadFile(filepath.Join(options.Account, "ca.crt"))
	roots := x509.NewCertPool()
	if namespaceErr != nil || authorityErr != nil || !roots.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("there is no service account in %s", options.Account)
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute}
	c := &cluster{API: container.API{
		Base:   "https://" + options.Server + "/api/v1/namespaces/" + strings.TrimSpace(string(namespace)),
		Client: &http.Client{Transport: bearer{filepath.Join(options.Account, "token"), transport}, Timeout: time.Minute},
	}}
	if err := c.Call(ctx, http.MethodGet, "/pods/"+options.Pod, nil, &c.host); err != nil {
		return nil, fmt.Errorf("read the host's own pod: %w", err)
	}
	for _, mount := range c.host.Spec.Containers[0].VolumeMounts {
		if mount.Name == stateVolume {
			c.folder = mount.MountPath
			c.volume = c.host.Spec.Volumes[slices.IndexFunc(c.host.Spec.Volumes, func(v object) bool { return v["name"] == stateVolume })]
		}
	}
	if c.volume["persistentVolumeClaim"] == nil {
		return nil, fmt.Errorf("the host's pod needs a volume claim named %q, which its sandboxes share", stateVolume)
	}
	var stored json.RawMessage
	err := c.Call(ctx, http.MethodGet, "/podtemplates/"+options.Template, nil, &stored)
	if err == nil {
		c.template, err = parseTemplate(stored)
	}
	if err != nil {
		return nil, fmt.Errorf("read the pod template %s: %w", options.Template, err)
	}
	return c, nil
}

// over reports that the pod's processes have ended.
func (p pod) over() bool {
	statuses := p.Status.ContainerStatuses
	return p.Status.Phase == "Failed" || p.Status.Phase == "Succeeded" || len(statuses) > 0 && statuses[0].State.Terminated != nil
}

// doomed reports that waiting will not make the pod run.
func (p pod) doomed() bool {
	return p.over() || slices.Contains([]string{"ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}, p.cause().Reason)
}

func (p pod) cause() cause {
	for _, status := range p.Status.ContainerStatuses {
		for _, state := range []*cause{status.State.Terminated, status.State.Waiting} {
			if state != nil {
				return *state
			}
		}
	}
	for _, condition := range p.Status.Conditions {
		if condition.Status == "False" && p.Status.Message == "" {
			return cause{p.Status.Phase, condition.Message}
		}
	}
	return cause{p.Status.Phase, p.Status.Message}
}

func (c cause) String() string {
	line, _, _ := strings.Cut(strings.TrimSpace(c.Message), "\n")
	return strings.TrimSuffix(c.Reason+": "+line, ": ")
}

// remove deletes a pod, waits until its processes are gone, and says what ended it, if not this.
func (c *cluster) remove(name string) (complaint string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for method, pause := http.MethodDelete, 25*time.Millisecond; ; method, pause = http.MethodGet, min(2*pause, time.Second) {
		var p pod
		switch err := c.Call(ctx, method, "/pods/"+name, nil, &p); {
		case container.Missing(err):
			return "", nil
		case err != nil:
			return "", fmt.Errorf("remove the pod %s: %w", name, err)
		case p.over():
			return p.cause().String(), nil
		}
		time.Sleep(pause)
	}
}
