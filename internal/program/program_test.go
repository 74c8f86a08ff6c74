package program

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

func TestAFailureIsOneLineOfValidText(t *testing.T) {
	for script, want := range map[string]string{
		`echo a; echo; echo noise >&2`:          "a\n|<nil>",
		`echo a; exit 3`:                        "a|it: exit status 3",
		`printf 'no\n  such\377\n' >&2; exit 1`: "|it: no such",
		`printf '%03000d' 1 >&2; exit 1`:        "|it: " + strings.Repeat("0", complaintBytes-1) + "1",
	} {
		if output, err := Output("it", exec.Command("sh", "-c", script)); fmt.Sprint(output, "|", err) != want {
			t.Errorf("%s: got %q and %q", script, output, err)
		}
	}
}
