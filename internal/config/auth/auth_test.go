package auth

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/covey-dev/covey/internal/config"
)

func TestKeysSavedAtOnceAreAllKeptAndPrivate(t *testing.T) {
	env := config.Env{"HOME=" + t.TempDir()}
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			if err := Save(env, fmt.Sprint(i), "key"); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if all, err := Load(env); len(all) != 8 {
		t.Errorf("got %v, %v", all, err)
	}
	if stat, err := os.Stat(Path(env)); err != nil || stat.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", stat, err)
	}
}

func TestABrokenFileIsNeitherQuotedNorOverwritten(t *testing.T) {
	env := config.Env{"XDG_DATA_HOME=" + t.TempDir(), "OPENCODE_AUTH_CONTENT=\ufeff{\r\n}\r\n"}
	const broken = `{"a":{"key":"hunter2"`
	if err := Save(env, "a", "key"); err != nil || os.WriteFile(Path(env), []byte(broken), 0o600) != nil {
		t.Fatal(err)
	}
	_, loadErr := Load(env)
	for _, err := range []error{loadErr, Save(env, "b", "key")} {
		if message := fmt.Sprint(err); !strings.Contains(message, Path(env)) || strings.Contains(message, "hunter2") {
			t.Errorf("got %v", err)
		}
	}
	if kept, _ := os.ReadFile(Path(env)); string(kept) != broken {
		t.Errorf("the file holds %s", kept)
	}
}
