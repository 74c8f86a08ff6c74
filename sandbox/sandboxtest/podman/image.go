package podman

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/covey-dev/covey/sandbox/container"
)

const programs = "sh cat chmod cut date env find git grep head id ln ls mkdir mktemp mv readlink rm seq setsid sleep sort tee wc"

// Layer is a tarball of the programs that the suite's scripts run, taken from this machine. The test's
// own program is a link to the worker, which is the same file.
func Layer(t *testing.T) []byte {
	t.Helper()
	files := map[string]bool{}
	for name := range strings.FieldsSeq(programs) {
		path := "/usr/bin/" + name
		libraries, err := exec.Command("ldd", path).Output()
		if err != nil {
			t.Fatalf("ldd %s: %v", path, err)
		}
		files[path] = true
		for word := range strings.FieldsSeq(string(libraries)) {
			if strings.HasPrefix(word, "/") {
				files[word] = true
			}
		}
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	self, err := os.Executable()
	for name, target := range map[string]string{"/bin": "usr/bin", self: container.Worker} {
		err = errors.Join(err, archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name[1:], Linkname: target}))
	}
	for path := range files {
		content, readErr := os.ReadFile(path)
		headerErr := archive.WriteHeader(&tar.Header{Name: path[1:], Mode: 0o755, Size: int64(len(content))})
		_, writeErr := archive.Write(content)
		err = errors.Join(err, readErr, headerErr, writeErr)
	}
	if err := errors.Join(err, archive.Close()); err != nil {
		t.Fatal(err)
	}
	return layer.Bytes()
}

// Import gives the engine an image of Layer, whose own user and program must be of no account.
func Import(t *testing.T, name string) {
	t.Helper()
	file := t.TempDir() + "/layer.tar"
	if err := os.WriteFile(file, Layer(t), 0o644); err != nil {
		t.Fatal(err)
	}
	Run(t, "import", "--quiet", "-c", "ENV PATH=/usr/bin", "-c", "ENV SET_BY_IMAGE=image", "-c", "ENV SET_BY_BOTH=image",
		"-c", "USER 4321", "-c", `ENTRYPOINT ["/missing"]`, "-c", `CMD ["more"]`, file, name)
}
