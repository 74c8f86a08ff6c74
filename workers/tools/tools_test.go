package tools

import (
	"encoding/json"
	"fmt"
	"testing"
)

func TestSpecsAreValidAndLean(t *testing.T) {
	size := 0
	for _, spec := range Specs() {
		wire, err := json.Marshal(map[string]any{"name": spec.Name, "description": spec.Description, "parameters": spec.Schema})
		if size += len(wire); err != nil {
			t.Errorf("%s: %v", spec.Name, err)
		}
	}
	if size > 5500 {
		t.Errorf("the specs add %d bytes to every request", size)
	}
	spec, _ := Lookup(WriteFile)
	if want := `{"type":"object","properties":{"filePath":{"type":"string"},"content":{"type":"string"}},"required":["filePath","content"]}`; string(spec.Schema) != want {
		t.Errorf("got %s", spec.Schema)
	}
}

func TestDecodeForgivesQuotesAndNamesFaults(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"command":"a","timeout":"10","background":"true","workdir":null,"extra":1}`: "{a 10  true false}",
		`{"command":"a","COMMAND":"b","timeout":1e3}`:                                 "{a 1000  false false}",
		``:                                 `the argument "command" is missing`,
		`{"command":""}`:                   `the argument "command" is empty`,
		`{"command":["a"]}`:                `the argument "command" must be a string`,
		`{"command":"a","timeout":-1}`:     `the argument "timeout" must be a whole number, 0 or more`,
		`{"command":"a","background":"y"}`: `the argument "background" must be true or false`,
		`[]`:                               "the arguments must be a JSON object",
	} {
		args, err := Decode[BashArgs](arguments)
		got := fmt.Sprint(args)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %s", arguments, got)
		}
	}
	if _, err := Decode[WriteArgs](`{"filePath":"a"}`); err == nil {
		t.Error("a write with no content would empty the file")
	}
}

func TestPathsListsEveryFileOfAPatch(t *testing.T) {
	paths, err := Paths(ApplyPatch, `{"patchText":"*** Begin Patch\n*** Update File: a\n*** Move to: ../b\n*** Delete File: c\n*** End Patch"}`)
	if fmt.Sprint(paths) != "[a ../b c]" || err != nil {
		t.Errorf("got %q, %v", paths, err)
	}
}
