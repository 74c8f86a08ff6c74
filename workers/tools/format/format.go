// Package format runs a project's formatters on text that is about to be written. It never touches
// the file itself, so what it changes is journalled and undone as part of the edit.
package format

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/language"
	"github.com/covey-dev/covey/workers/tools/output"
	"github.com/covey-dev/covey/workers/tools/process"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

// MaxBytes bounds a text that is formatted. A formatter may make it four times as long.
const MaxBytes = 1 << 20

// Formatter is one that applies to a file.
type Formatter struct {
	ID string
	config.Formatter
	workspace *workspace.Workspace
	path      string
	folders   []string
	// folder is where it runs. Some look for their settings and ignore files there.
	folder string
}

// For lists the formatters of a resolved path, in the order to run them: the first built-in one that
// the project uses, and then each that the configuration gives a command.
func For(w *workspace.Workspace, settings config.Languages, path string) (found []Formatter) {
	folders := w.Above(path)
	if settings.Formatters == nil || len(folders) == 0 {
		return nil
	}
	project := folders[len(folders)-1]
	add := func(id string, f config.Formatter, folder string) bool {
		program := w.Program(f.Command[0], folders, settings.Trusted)
		if program != "" {
			f.Command = append([]string{program}, f.Command[1:]...)
			found = append(found, Formatter{id, f, w, path, folders, folder})
		}
		return program != ""
	}
	files := func(id string) []string {
		i := slices.IndexFunc(language.Formatters, func(known language.Formatter) bool { return known.ID == id })
		if given := settings.Formatters[id].Extensions; len(given) > 0 || i < 0 {
			return given
		}
		return language.Files(language.Formatters[i].Languages)
	}
	for _, known := range language.Formatters {
		f := settings.Formatters[known.ID]
		if f.Disabled || len(f.Command) > 0 || !language.Matches(files(known.ID), path) {
			continue
		}
		f.Command, f.Stdin = strings.Fields(known.Command), true
		folder := workspace.Marked(folders, known.Signs)
		if (known.Signs == "" || folder != "") && add(known.ID, f, cmp.Or(workspace.Marked(folders, known.Beside), folder, project)) {
			break
		}
	}
	for _, id := range slices.Sorted(maps.Keys(settings.Formatters)) {
		if f := settings.Formatters[id]; !f.Disabled && len(f.Command) > 0 && f.Runnable() && language.Matches(files(id), path) {
			add(id, f, project)
		}
	}
	return found
}

// Format returns the text as the formatter would have it.
func (f Formatter) Format(ctx context.Context, text string) (string, error) {
	file := f.path
	if !f.Stdin {
		standIn, err := f.standIn(text)
		if file = standIn; standIn != "" {
			defer os.Remove(standIn)
		}
		if err != nil {
			return "", workspace.Cause(err)
		}
	}
	formatted, err := f.run(ctx, file, text)
	if !f.Stdin {
		formatted = workspace.Head(file, 4*MaxBytes+1)
	}
	switch {
	case err != nil:
		return "", errors.New(strings.ReplaceAll(err.Error(), file, f.path))
	case len(bytes.TrimSpace(formatted)) == 0: // Some print nothing for a file that they ignore.
		return text, nil
	case len(formatted) > 4*MaxBytes || !utf8.Valid(formatted):
		return "", errors.New("its output is too long, or not UTF-8")
	}
	return string(formatted), nil
}

// standIn makes a copy for a formatter that rewrites files. It lies as near the real file as it can,
// and its name ends as that one's does, so that the same settings apply.
func (f Formatter) standIn(text string) (string, error) {
	file, err := os.CreateTemp(workspace.Marked(f.folders, "."), ".covey-*."+strings.ReplaceAll(filepath.Base(f.path), "*", "_"))
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(text)
	return file.Name(), errors.Join(err, file.Close())
}

func (f Formatter) run(ctx context.Context, file, text string) ([]byte, error) {
	command := slices.Clone(f.Command)
	for i, word := range command {
		if command[i] = strings.ReplaceAll(word, "$FILE", file); word == "$EDITION" {
			command[i] = rustEdition(f.folders)
		}
	}
	var stdout, stderr capped
	cmd := f.workspace.Offline(f.folder, command, f.Environment)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	if f.Stdin {
		cmd.Stdin = strings.NewReader(text)
	}
	family, err := process.Start(cmd)
	if err != nil {
		return nil, workspace.Cause(err)
	}
	select {
	case <-family.Done():
	case <-ctx.Done():
		family.Stop()
		return nil, errors.New("it took too long")
	}
	if state := family.State(); !state.Success() {
		complaint, _, _ := strings.Cut(strings.TrimSpace(string(stderr)), "\n")
		return nil, errors.New(cmp.Or(output.Clip(complaint, 300), state.String()))
	}
	return stdout, nil
}

// rustEdition finds what cargo would tell rustfmt. A crate may take it from its workspace.
func rustEdition(folders []string) string {
	edition := regexp.MustCompile(`(?m)^\s*edition\s*=\s*["'](\d{4})["']`)
	for _, folder := range folders {
		if match := edition.FindSubmatch(workspace.Head(filepath.Join(folder, "Cargo.toml"), 1<<20)); match != nil {
			return string(match[1])
		}
	}
	return "2015"
}

// capped keeps just enough of an output to tell that it is too long.
type capped []byte

func (c *capped) Write(p []byte) (int, error) {
	*c = append(*c, p[:min(len(p), 4*MaxBytes+1-len(*c))]...)
	return len(p), nil
}
