package index

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// never is a build cost that no test reaches.
const never = math.MaxInt64 / 8

// settleTimes lets the files' times grow old enough to vouch for their content.
func settleTimes() { time.Sleep(50 * time.Millisecond) }

func (c *checkout) writeNumbered(count int) {
	for i := range count {
		c.write(fmt.Sprintf("%d/%d", i/100, i), fmt.Sprintf("common name_%d_end\n", i))
	}
	settleTimes()
}

func TestCandidatesAreFew(t *testing.T) {
	c := newCheckout(t)
	for path, content := range map[string]string{
		"a.go": "func Alpha(x int)", "src/b.go": "func beta()", "src/c.md": "ALPHA and beta", ".gitignore": "out/\n*.o\n",
		"out/d.go": "func Alpha", "e.o": "func Alpha", "late.bin": "\x00func Alpha",
	} {
		c.write(path, content)
	}
	c.open(0)
	c.build()
	for _, test := range []struct {
		call      call
		differing []string
		want      string
	}{
		{call{"grep", `func Alpha\(x int\)`, "", ""}, nil, "a.go"},
		{call{"grep", `(?i)alpha`, "", ""}, nil, "a.go src/c.md"},
		{call{"grep", `^func\s+(Alpha|gamma)[^a-z]+`, "", ""}, nil, "a.go"},
		{call{"grep", `absent`, "", ""}, nil, ""},
		{call{"grep", `beta`, "./src/", "*.{go,c}"}, nil, "src/b.go"},
		{call{"grep", `func`, c.root + "/src", ""}, []string{"src/new", "other"}, "src/b.go src/new"},
		{call{"grep", `Alpha`, "", "*.o"}, nil, ""},
		{call{"grep", `Alpha`, "", ""}, []string{".gitignore"}, ".gitignore a.go e.o out"},
		{call{"glob", `**/*.go`, "", ""}, nil, "a.go src/b.go"},
		{call{"glob", `src/*`, "", ""}, nil, "src/b.go src/c.md"},
		{call{"grep", `\b[A-Z]{5}\b`, "", ""}, nil, "src/c.md"},
		{call{"grep", `\bint\b|\(\)$`, "", ""}, nil, "a.go src/b.go"},
		{call{"grep", `\bin\b|[^\x00-\x7f]`, "", ""}, nil, ""},
		{call{"grep", `func\s\w{4}\(`, "", ""}, nil, "src/b.go"},
		{call{"grep", `\w+|beta`, "src", ""}, nil, "src/b.go src/c.md"},
		{call{"grep", `(?x) b e t a`, "", "*.go"}, nil, "a.go src/b.go"},
		{call{"grep", `Alpha`, "out", ""}, nil, "walk"},
		{call{"grep", `Alpha`, "a.go", ""}, nil, "walk"},
		{call{"grep", `Alpha`, "..", ""}, nil, "walk"},
		{call{"grep", `Alpha`, c.home, ""}, nil, "walk"},
		{call{"grep", `Alpha`, "src", ""}, []string{"src"}, "walk"},
		{call{"read", `Alpha`, "", ""}, nil, "walk"},
	} {
		if got := c.candidates(test.call, test.differing...); got != test.want {
			t.Errorf("%+v with %q: got %q, want %q", test.call, test.differing, got, test.want)
		}
	}
}

func TestFiltersRuleOutMostFiles(t *testing.T) {
	c := newCheckout(t)
	c.writeNumbered(maxCandidates + 100)
	c.open(0)
	c.build()
	for i := 0; i < maxCandidates; i += 67 {
		pattern := fmt.Sprintf("name_%d_end", i)
		c.expect(pattern, fmt.Sprintf("%d/%d", i/100, i))
		if suspects, _, _ := c.index.suspects(&search{pattern: parsePattern(pattern)}, false); len(suspects) > 20 {
			t.Errorf("%s: %d files must be read", pattern, len(suspects))
		}
	}
	c.expect("common", "the first")
}

func TestTextIsFoundAcrossChunks(t *testing.T) {
	c := newCheckout(t)
	long := strings.Repeat("0123456789", 30)
	var want []string
	for i, offset := range []int{0, 1, 3, 127, 128, 129, 299, 300} {
		want = append(want, fmt.Sprint(i))
		c.write(want[i], strings.Repeat("\n", 2*chunkSize-offset)+long)
	}
	c.open(0)
	c.build()
	c.expect(long, strings.Join(want, " "))
	c.expect(`^\d{300}$`, strings.Join(want, " "))
}

func TestAFileTooLargeToIndexIsAlwaysACandidate(t *testing.T) {
	c := newCheckout(t)
	c.write("huge", "")
	c.must(os.Truncate(c.root+"/huge", maxFileSize+1))
	c.open(0)
	c.build()
	c.expect("anything", "huge")
}

func TestARestartIndexesOnlyWhatChangedMeanwhile(t *testing.T) {
	c := newCheckout(t)
	c.writeNumbered(50)
	c.open(0)
	c.build()
	c.close()
	c.sh(`cp -p 0/7 ../old; echo common name_X_end > 0/7; touch -r ../old 0/7; rm 0/8`)
	c.open(never)
	c.expect("name_X_end|name_7_end|name_8_end|name_9_end", "0/7 0/9")
	if len(c.index.pending) != 1 {
		t.Errorf("%d files are to be indexed", len(c.index.pending))
	}
}

func TestADamagedStoreIsMadeAgain(t *testing.T) {
	for _, damage := range []string{
		`: > "$1"`, `printf 'torn' | dd of="$1" bs=1 seek=200 conv=notrunc`, `mv "$1" "${1%/*}/v0-${1##*-}"`,
		`rm -r "${1%/*}"; touch "${1%/*}"`, // Nothing can be stored.
	} {
		c := newCheckout(t)
		c.writeNumbered(10)
		c.open(0)
		c.build()
		c.close()
		shards, _ := filepath.Glob(c.store + "/*")
		c.sh(damage, shards[0])
		c.open(never)
		c.expect("name_3_end", "0/3")
		if left, _ := filepath.Glob(c.store + "/*"); len(c.index.pending) != 10 || len(left) != 0 {
			t.Errorf("after %s: %d files to index, and %q left", damage, len(c.index.pending), left)
		}
		c.open(0)
		c.build()
		c.expect("name_3_end", "0/3")
	}
}

func TestTheStoreStaysBoundedUnderEndlessEdits(t *testing.T) {
	c := newCheckout(t)
	c.writeNumbered(10)
	c.open(0)
	for i := range 300 {
		c.write("edited", fmt.Sprintf("version_%d;", i))
		c.build()
		c.expect(fmt.Sprintf("version_%d;|name_3_end", i), "0/3 edited")
	}
	if shards, _ := os.ReadDir(c.store); len(shards) > 80 {
		t.Errorf("%d shards", len(shards))
	}
}

func TestALoneSearchDoesNotWaitForTheBuildButTheNextDoes(t *testing.T) {
	c := newCheckout(t)
	c.writeNumbered(20)
	c.open(openCost)
	hurried := make(chan struct{})
	stuck := &build{hurry: sync.OnceFunc(func() { close(hurried) }), hurried: hurried, allowance: 25 * openCost}
	c.index.build = stuck
	c.expect("name_3_end", "0/3")

	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-hurried
		cancel()
	}()
	if _, err := c.index.Candidates(ctx, "grep", `{"pattern":"name_4_end"}`, c.root, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestConcurrentSearchesSeeTheirOwnEditsFromAnEmptyState(t *testing.T) {
	c := newCheckout(t)
	c.writeNumbered(600)
	c.open(openCost)
	var searches sync.WaitGroup
	for i := range 16 {
		searches.Go(func() {
			for j := range 20 {
				path, text := fmt.Sprint("edited", i), fmt.Sprintf("edit_%d_%d;", i, j)
				err := writeFile(c.root+"/"+path, text)
				if got := c.candidates(call{Tool: "grep", Pattern: text + "|name_5_end"}); err != nil || !strings.Contains(got+" ", path+" ") || !strings.HasPrefix(got, "0/5 ") {
					t.Errorf("%s: got %q, %v", text, got, err)
				}
			}
		})
	}
	searches.Wait()
}

func TestTheIndexIsBuiltUnaskedAndIsOfNoHelpOnceClosed(t *testing.T) {
	c := newCheckout(t)
	c.writeNumbered(5)
	c.open(0)
	c.must(c.index.Close())
	c.expect("name_3_end", "walk")
	c.index = open(c.tree, c.store, 0, 0)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		if shards, _ := filepath.Glob(c.store + "/v*"); len(shards) > 0 {
			return
		} else if time.Now().After(deadline) {
			t.Fatal("nothing was stored")
		}
	}
}

func TestWalksTakeTurns(t *testing.T) {
	c := newCheckout(t)
	c.open(0)
	var release func()
	for range cap(c.index.walks) {
		release, _ = c.index.Admit(t.Context())
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := c.index.Admit(ctx); err == nil {
		t.Fatal("one walk too many was admitted")
	}
	release()
	_, err := c.index.Admit(t.Context())
	c.must(err)
}
