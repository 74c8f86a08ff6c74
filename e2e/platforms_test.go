package e2e_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

type importer func(path string) (*types.Package, error)

func (f importer) Import(path string) (*types.Package, error) { return f(path) }

// Compiling Temporal for another platform takes minutes. Checking types, with the bodies of Covey's
// own functions alone, finds the same faults in seconds.
func TestTheProgramsTypeCheckForOtherPlatforms(t *testing.T) {
	t.Parallel()
	for _, platform := range []string{"darwin/arm64", "linux/arm64"} {
		system, processor, _ := strings.Cut(platform, "/")
		cmd := exec.Command("go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap", "./cmd/...")
		cmd.Dir, cmd.Env, cmd.Stderr = "..", append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+processor), os.Stderr
		output, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v", platform, err)
		}
		positions, checked := token.NewFileSet(), map[string]*types.Package{"unsafe": types.Unsafe}
		for listing := json.NewDecoder(bytes.NewReader(output)); listing.More(); { // Each comes after its imports.
			var p struct {
				ImportPath, Dir string
				GoFiles         []string
				ImportMap       map[string]string
			}
			if err := listing.Decode(&p); err != nil {
				t.Fatal(err)
			} else if p.ImportPath == "unsafe" {
				continue
			}
			var files []*ast.File
			for _, name := range p.GoFiles {
				file, err := parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
				if err != nil {
					t.Fatal(err)
				}
				files = append(files, file)
			}
			checker := types.Config{
				Sizes: types.SizesFor("gc", processor), IgnoreFuncBodies: !strings.HasPrefix(p.ImportPath, module),
				Importer: importer(func(path string) (*types.Package, error) { return checked[cmp.Or(p.ImportMap[path], path)], nil }),
			}
			if checked[p.ImportPath], err = checker.Check(p.ImportPath, positions, files, nil); err != nil {
				t.Fatalf("%s: %v", platform, err)
			}
		}
	}
}
