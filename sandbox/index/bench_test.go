package index

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/covey-dev/covey/sandbox/tree"
)

var (
	benchFiles  = flag.Int("files", 10_000, "how many files the benchmarks' repository has")
	benchFolder = flag.String("folder", "", "a real checkout for BenchmarkScan")
)

// timed reports processor time as well, which a busy machine disturbs less.
func timed(b *testing.B, name string, step func(i int)) {
	processor := func() int64 {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	b.Run(name, func(b *testing.B) {
		start := processor()
		for i := 0; b.Loop(); i++ {
			step(i)
		}
		b.ReportMetric(float64(processor()-start)/1e6/float64(b.N), "cpu-ms/op")
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		b.ReportMetric(float64(memory.HeapAlloc)/1e6, "heap-MB")
	})
}

func BenchmarkRepository(b *testing.B) {
	c := newCheckout(b)
	words := strings.Fields("open close read write lock queue buffer device table entry state event page node list map")
	path := func(i int) string { return fmt.Sprintf("%d/%d/%d.c", i/2000, i/20, i) }
	definition := func(i int) string {
		return fmt.Sprintf("static int %s_%x_init", words[i%len(words)], uint64(i+1)*0x9e3779b97f4a7c15>>16)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i := range *benchFiles {
		text := []byte(definition(i) + "(void) {\n")
		for range random.IntN(100) {
			text = fmt.Appendf(text, "\t%s_%s(%d);\n", words[random.IntN(len(words))], words[random.IntN(len(words))], random.IntN(1000))
		}
		c.write(path(i), string(text))
	}
	time.Sleep(50 * time.Millisecond)
	grep := func(i int) {
		i = i * 7919 % *benchFiles
		if got := c.candidates(call{Tool: "grep", Pattern: definition(i)}); got != path(i) {
			b.Errorf("got %q, want %q", got, path(i))
		}
	}

	timed(b, "16 searches from empty state", func(int) {
		c.close()
		c.must(os.RemoveAll(c.store))
		c.open(buildCost)
		var searches sync.WaitGroup
		for i := range 16 {
			searches.Go(func() { grep(i) })
		}
		searches.Wait()
	})
	timed(b, "search after a restart", func(i int) {
		c.open(buildCost)
		grep(i)
	})
	timed(b, "search", grep)
	timed(b, "edit and search", func(i int) {
		c.write("edited", fmt.Sprint(i))
		grep(i)
	})
	timed(b, "glob", func(int) { c.candidates(call{Tool: "glob", Pattern: "**/77.c"}) })
}

// BenchmarkScan times, beside ripgrep, rare patterns that the filters cannot narrow.
func BenchmarkScan(b *testing.B) {
	if *benchFolder == "" {
		b.Skip("needs -folder")
	}
	files, err := tree.Open(*benchFolder)
	if err != nil {
		b.Fatal(err)
	}
	defer files.Close()
	ix := open(files, b.TempDir(), time.Hour, never)
	defer ix.Close()
	scan := func(pattern string) {
		found, err := ix.Candidates(b.Context(), "grep", call{Pattern: pattern}.arguments(), files.Root(), nil)
		if err != nil || found == nil || len(found.Through) > 0 {
			b.Errorf("%s was not read to the end: %v", pattern, err)
		}
	}
	patterns := []string{`\d{30}`, `\d{3}-\d{3}-\d{4}`, `0x[0-9a-f]{24}`, `[a-f][g-k]\d[A-F]_`, `\w+_qq\b`, `\bqzx\b`, `(?i)\bsea\b`, `\t \t+ \t`}
	scan(patterns[0]) // It fills the page cache.
	for _, pattern := range patterns {
		timed(b, pattern, func(int) { scan(pattern) })
		b.Run(pattern+" by ripgrep", func(b *testing.B) {
			for b.Loop() {
				_ = exec.Command("rg", "--no-config", "--crlf", "-l", "-e", pattern, files.Root()).Run() // It fails when nothing matches.
			}
		})
	}
	timed(b, "all at once", func(int) {
		var searches sync.WaitGroup
		for _, pattern := range patterns {
			searches.Go(func() { scan(pattern) })
		}
		searches.Wait()
	})
}
