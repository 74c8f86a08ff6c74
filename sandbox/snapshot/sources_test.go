package snapshot

import (
	"errors"
	"os"
	"testing"
)

func TestAStoreWithSourcesReadsNothingOutsideThem(t *testing.T) {
	top := t.TempDir()
	store := NewStore(top+"/store", top+"/temp")
	store.Sources = top + "/own"
	err := errors.Join(os.MkdirAll(top+"/own/view", 0o755), os.WriteFile(top+"/own/view/file", []byte("own"), 0o644),
		os.WriteFile(top+"/file", []byte("another's"), 0o644), os.Symlink(top, top+"/own/view/absolute"), os.Symlink("../..", top+"/own/view/relative"))
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"own/view/file": "own", "own/view/relative": "../..", "own/view/absolute/file": "", "own/view/relative/file": "", "file": ""} {
		version, err := store.PutFile(top + "/" + path)
		if content, _ := store.Read(version); string(content) != want || (err != nil) != (want == "") {
			t.Errorf("%s gave %q, %v", path, content, err)
		}
	}
}
