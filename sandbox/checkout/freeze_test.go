package checkout

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/snapshot"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func contents(stack layer.Stack) (files []string) {
	for _, name := range must(stack.FilesIn("top")) {
		node, _ := stack.Find(name)
		files = append(files, name+"="+string(must(os.ReadFile(node.Path))))
	}
	slices.Sort(files)
	return files
}

func TestALongRunOfForksShowsEachStateAndCopiesEachChangeOnlyAFewTimes(t *testing.T) {
	root, state := t.TempDir(), t.TempDir()
	pool := layer.Pool{Dir: state + "/layers", Temp: state + "/temp"}
	c := must(Open(root, nil, snapshot.NewStore(state+"/snapshots", pool.Temp), pool, state+"/chain"))
	defer c.Tree.Close()
	random := rand.New(rand.NewPCG(1, 0))
	write := func(name string) {
		path := filepath.Join(root, "top", name)
		_ = os.RemoveAll(path)
		if os.MkdirAll(filepath.Dir(path), 0o777) != nil { // a file is in the way
			_ = os.Remove(filepath.Dir(path))
			_ = os.MkdirAll(filepath.Dir(path), 0o777)
		}
		if err := os.WriteFile(path, fmt.Append(nil, random.Int()), 0o666); err != nil {
			t.Fatal(err)
		}
	}

	const forks = 300
	for i := range forks {
		write(fmt.Sprint("lasting/", i))
		switch name := fmt.Sprint(random.IntN(3)); random.IntN(3) {
		case 0:
			write(name)
		case 1:
			write(name + "/inner")
		default:
			_ = os.RemoveAll(filepath.Join(root, "top", name))
		}
		time.Sleep(time.Millisecond)
		origin := must(c.Freeze(t.Context(), func(string) {}))
		if got, want := contents(pool.Stack(origin.Listed...)), contents(layer.Stack{root}); !slices.Equal(got, want) || len(origin.Listed) > maxChain {
			t.Fatalf("fork %d has %d layers and shows %v, want %v", i, len(origin.Listed), got, want)
		}
	}
	if copies := len(must(filepath.Glob(pool.Dir + "/*/top/lasting/*"))); copies > 10*forks {
		t.Errorf("%d files were copied %d times in all", forks, copies)
	}
}
