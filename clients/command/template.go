package command

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/covey-dev/covey/internal/config"
)

const (
	shellTimeout   = 2 * time.Minute
	maxOutputBytes = 256 << 10
)

var (
	word        = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"([^"]*)"|'([^']*)'|(\S+)`) })
	placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$(ARGUMENTS|[1-9]\d{0,3})`) })
)

// Arguments are what follows a command's name.
type Arguments struct {
	Raw   string
	Words []string
}

// Split parts text at white space. Quotes group.
func Split(text string) Arguments {
	arguments := Arguments{Raw: strings.TrimSpace(text)}
	for _, match := range word().FindAllStringSubmatch(text, -1) {
		arguments.Words = append(arguments.Words, match[1]+match[2]+match[3])
	}
	return arguments
}

type filled struct {
	text string
	// written is the text less the commands' output, which may name no file to attach.
	written string
	notes   []string
}

// fill reads the template once, so nothing that comes in is ever expanded. A shell command gets the
// arguments as parameters, and so as data.
func fill(ctx context.Context, template string, arguments Arguments, sh shell) (f filled, _ error) {
	values, used := positional(template, arguments.Words)
	substitute := func(text string) string {
		return placeholder().ReplaceAllStringFunc(text, func(name string) string {
			if n, err := strconv.Atoi(name[1:]); err == nil {
				return values[n-1]
			}
			return arguments.Raw
		})
	}
	scripts := config.ShellExpansion().FindAllStringSubmatch(template, -1)
	outputs, failures := make([]string, len(scripts)+1), make([]error, len(scripts))
	var running sync.WaitGroup
	for i, script := range scripts {
		running.Go(func() { outputs[i], failures[i] = sh.run(ctx, script[1], arguments.Raw, values) })
	}
	running.Wait()
	for i, text := range config.ShellExpansion().Split(template, -1) {
		text = substitute(text)
		f.text, f.written = f.text+text+outputs[i], f.written+text+"\n"
		if i < len(scripts) && failures[i] != nil {
			f.notes = append(f.notes, fmt.Sprintf("`%s` failed: %v", scripts[i][1], failures[i]))
		}
	}
	if !used {
		f.text, f.written = strings.TrimSpace(f.text)+"\n\n"+arguments.Raw, f.written+arguments.Raw
	}
	f.text = strings.ToValidUTF8(strings.TrimSpace(f.text), "\uFFFD")
	return f, ctx.Err()
}

// positional gives the value of each $N up to the template's highest, which takes all the rest.
func positional(template string, words []string) (values []string, used bool) {
	highest := 0
	for _, match := range placeholder().FindAllStringSubmatch(template, -1) {
		n, _ := strconv.Atoi(match[1]) // $ARGUMENTS gives 0
		highest, used = max(highest, n), true
	}
	values = make([]string, highest)
	if copy(values, words); 0 < highest && highest < len(words) {
		values[highest-1] = strings.Join(words[highest-1:], " ")
	}
	return values, used
}

type shell struct {
	program, dir string
	env          config.Env
}

func (s shell) run(ctx context.Context, script, raw string, values []string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, shellTimeout, fmt.Errorf("it took over %v", shellTimeout))
	defer cancel()
	var output head
	cmd := exec.CommandContext(ctx, s.program, append([]string{"-c", script, s.program}, values...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.WaitDelay = s.dir, append(slices.Clip(s.env), "ARGUMENTS="+raw), &output, time.Second
	err := cmd.Run()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	text := strings.TrimRight(string(output.kept), "\n")
	if output.dropped > 0 {
		text += fmt.Sprintf("\n[%d more bytes left out]", output.dropped)
	}
	return text, err
}

// head keeps the start of what is written to it.
type head struct {
	kept    []byte
	dropped int
}

func (h *head) Write(p []byte) (int, error) {
	room := min(len(p), maxOutputBytes-len(h.kept))
	h.kept, h.dropped = append(h.kept, p[:room]...), h.dropped+len(p)-room
	return len(p), nil
}
