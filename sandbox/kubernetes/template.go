package kubernetes

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-dev/covey/sandbox/container"
	"github.com/covey-dev/covey/sandbox/enter"
)

const (
	// hostLabel holds the id of the host's pod on each of its sandboxes.
	hostLabel = "covey/host"
	// These annotate the template: the size of the warm pool, and patterns for the images that projects may name.
	warmAnnotation   = "covey/warm"
	imagesAnnotation = "covey/images"
	// programsFolder holds covey-worker on the volume.
	programsFolder = "sandbox-programs"
)

// template is the PodTemplate in which the admin says all that is not particular to one host:
// privileges, resources, the runtime class, pull secrets and the default image.
type template struct {
	stored json.RawMessage
	image  string
	images []string
	warm   int
	memory int64
}

func parseTemplate(stored json.RawMessage) (template, error) {
	var fields struct {
		Metadata struct{ Annotations map[string]string }
		Template struct {
			Spec struct {
				Containers []struct {
					Image     string
					Resources struct{ Limits struct{ Memory string } }
				}
			}
		}
	}
	if err := json.Unmarshal(stored, &fields); err != nil {
		return template{}, err
	}
	containers, notes := fields.Template.Spec.Containers, fields.Metadata.Annotations
	if len(containers) != 1 {
		return template{}, errors.New("it must have one container")
	}
	warm, _ := strconv.Atoi(notes[warmAnnotation])
	return template{stored, containers[0].Image, strings.Fields(notes[imagesAnnotation]), warm, bytesOf(containers[0].Resources.Limits.Memory)}, nil
}

// bytesOf reads a quantity as the API server writes it. Anything else is as good as no limit.
func bytesOf(quantity string) int64 {
	units := map[string]int64{"": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40}
	unit := strings.TrimLeft(quantity, "0123456789")
	if count, _ := strconv.ParseInt(strings.TrimSuffix(quantity, unit), 10, 64); count*units[unit] > 0 {
		return count * units[unit]
	}
	return 1 << 60
}

// permit refuses an image that the admin has not listed: it would start with the host's volume in
// reach, and be pulled with the admin's logins.
func (t template) permit(image string) error {
	if image == t.image || slices.ContainsFunc(t.images, func(pattern string) bool { ok, _ := path.Match(pattern, image); return ok }) {
		return nil
	}
	return fmt.Errorf("sandbox.image is %q, which is not among the chart's sandbox.allowedImages", image)
}

// describe fills in the template for one pod on the host's node, which calls address with token.
func (c *cluster) describe(name, image, address, token string) object {
	var stored struct {
		Template struct {
			Metadata struct{ Labels, Annotations map[string]string }
			Spec     object
		}
	}
	stored.Template.Metadata.Labels = map[string]string{hostLabel: c.host.Metadata.UID}
	_ = json.Unmarshal(c.template.stored, &stored) // It has been parsed before.
	spec, metadata := stored.Template.Spec, stored.Template.Metadata
	spec["volumes"] = []object{c.volume}
	spec["affinity"] = object{"nodeAffinity": object{"requiredDuringSchedulingIgnoredDuringExecution": object{"nodeSelectorTerms": []object{
		{"matchFields": []object{{"key": "metadata.name", "operator": "In", "values": []string{c.host.Spec.NodeName}}}},
	}}}}
	only := spec["containers"].([]any)[0].(object)
	only["image"], only["command"] = image, []string{container.Worker}
	only["env"] = []object{
		{"name": enter.RoleVariable, "value": enter.RoleRelay},
		{"name": enter.HostVariable, "value": address},
		{"name": enter.TokenVariable, "value": token},
	}
	only["volumeMounts"] = []object{
		{"name": stateVolume, "mountPath": enter.Programs, "subPath": programsFolder, "readOnly": true},
		{"name": stateVolume, "mountPath": container.Loans + c.folder},
	}
	return object{"apiVersion": "v1", "kind": "Pod", "spec": spec, "metadata": object{
		"name": name, "labels": metadata.Labels, "annotations": metadata.Annotations,
		// Kubernetes itself collects the sandboxes of a host whose pod is deleted.
		"ownerReferences": []object{{"apiVersion": "v1", "kind": "Pod", "name": c.host.Metadata.Name, "uid": c.host.Metadata.UID, "controller": true}},
	}}
}
