package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const filesInFolder = 50

func sourcePath(i int) string {
	return fmt.Sprintf("area%d/package%d/file%d.go", i/(filesInFolder*filesInFolder), i/filesInFolder, i)
}

// identifier occurs in one file only.
func identifier(i int) string { return fmt.Sprintf("handle%08xRequest", uint32(i)*2654435761) }

func source(i int) string {
	return fmt.Sprintf("package package%d\n\n// %s serves request %d.\nfunc %[2]s(input string) (string, error) {\n%[4]s\treturn input, nil\n}\n",
		i/filesInFolder, identifier(i), i, strings.Repeat("\tinput = normalise(input, defaultOptions)\n", 4+i%16))
}

// useTree moves the world to a checkout of n generated files, which is made once and kept.
func (b *bench) useTree(n int) {
	b.Repo = filepath.Join(*cache, fmt.Sprint(n))
	done := b.Repo + ".done"
	if _, err := os.Stat(done); err != nil {
		b.must(os.RemoveAll(b.Repo))
		b.must(os.MkdirAll(b.Repo, 0o755))
		b.git("init", "-q", "-b", "main")
		b.importTree(n)
		b.git("-c", "checkout.workers=0", "reset", "-q", "--hard")
		b.must(os.WriteFile(done, nil, 0o644))
	}
}

func (b *bench) importTree(n int) {
	cmd := exec.Command("git", "fast-import", "--quiet")
	cmd.Dir, cmd.Stderr = b.Repo, os.Stderr
	pipe, err := cmd.StdinPipe()
	b.must(err)
	b.must(cmd.Start())
	stream := bufio.NewWriter(pipe)
	fmt.Fprint(stream, "commit refs/heads/main\ncommitter bench <bench@example.invalid> 0 +0000\ndata 0\n")
	for i := range n {
		content := source(i)
		fmt.Fprintf(stream, "M 644 inline %s\ndata %d\n%s\n", sourcePath(i), len(content), content)
	}
	b.must(stream.Flush())
	b.must(pipe.Close())
	b.must(cmd.Wait())
}

// writeSources puts n generated files in a folder of the checkout.
func (b *bench) writeSources(folder string, n int) {
	for i := range n {
		b.must(b.Write(filepath.Join(folder, sourcePath(i)), source(i)))
	}
}
