package shell

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

var here = Place{Dir: "/p", Home: "/h"}

func TestProgramsAreFoundInsideOtherCommands(t *testing.T) {
	line, err := Parse(`cd x && FOO=1 timeout 5 /opt/bin/make | xargs -n1 sh -c 'go vet $(ls)'; $UNKNOWN`, here)
	var got []string
	for _, command := range line.Commands {
		got = append(got, command.Words[0])
	}
	if want := []string{"timeout", "/opt/bin/make", "xargs", "sh", "ls", "go", unknown}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestHeavy(t *testing.T) {
	for line, want := range map[string]bool{
		"cd a && go test ./...": true, "nice make -j8": true, "./gradlew build": true, "python3 -m pytest": true, "pnpm -r test": true,
		"go env": false, "make --version": false, "echo make": false, "git commit -m 'go test'": false, "npm run dev": false, "(": false,
	} {
		if Heavy(line) != want {
			t.Errorf("%s: want %v", line, want)
		}
	}
}

func TestPrefix(t *testing.T) {
	for line, want := range map[string]string{
		"ls -l": "ls", "git commit -m x": "git commit", "npm run build -- x": "npm run build", "gh pr view 1": "gh pr view",
		"python3 -m pytest x": "python3 -m pytest", "python -c x": "", "git -C x status": "", "git $x": "", "git": "",
		"sudo ls": "", "rm a": "", "bash x.sh": "", "A=1 ls": "",
	} {
		if parsed, _ := Parse(line, here); parsed.Commands[0].Prefix() != want {
			t.Errorf("%s: got %q, want %q", line, parsed.Commands[0].Prefix(), want)
		}
	}
}

func TestLinesPastTheLimitsAreRefused(t *testing.T) {
	for name, line := range map[string]string{
		"long":          strings.Repeat("a", maxBytes+1),
		"subshells":     strings.Repeat("( ", maxBytes/2),
		"substitutions": strings.Repeat("$(", maxBytes/2),
		"arithmetic":    "((" + strings.Repeat("-(", maxBytes/4),
		"chain":         strings.Repeat("a&&", maxBytes/4) + "a",
		"statements":    strings.Repeat("a;", maxBytes/2),
		"evals":         strings.Repeat("eval ", 100) + "a",
		"wrappers":      strings.Repeat("nice ", 100) + "a",
		"loops":         strings.Repeat("while a; do (", 40) + "a" + strings.Repeat("); cd b; done", 40),
		"braces":        "echo " + strings.Repeat("{1..999} ", 1000),
	} {
		if _, err := Parse(line, here); !errors.Is(err, ErrTooComplex) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestLargeLinesWithinTheLimitsAreJudged(t *testing.T) {
	for _, line := range []string{
		"cat > f <<'EOF'\n" + strings.Repeat("some $(text\n", 80_000) + "EOF",
		strings.Repeat("a && ", 400) + "a",
		"echo {1..99999999} " + strings.Repeat("{a,b}", 50) + " " + strings.Repeat("{", 100_000),
	} {
		if _, err := Parse(line, here); err != nil {
			t.Errorf("%.30s: %v", line, err)
		}
	}
}
