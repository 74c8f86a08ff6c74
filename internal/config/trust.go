package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// Trust lets the configuration files of the checkout around dir take full effect, for as long as
// they stay as they are now. It returns those files. Files that do not load are not trusted.
func Trust(dir string, env Env) (files []string, err error) {
	l, err := newLoader(dir, env)
	if err != nil {
		return nil, err
	}
	l.config.Trusted = true
	if _, err := l.load(); err != nil {
		return nil, err
	}
	if !filepath.IsAbs(env.DataDir()) {
		return nil, errors.New("there is nowhere to record trust: set HOME")
	}
	if err := os.MkdirAll(l.trustDir(), 0o700); err != nil {
		return nil, err
	}
	for _, level := range l.checkoutLevels() {
		digest, covered := l.digest(level)
		files = append(files, covered...)
		if err := os.WriteFile(l.trustFile(level), []byte(digest), 0o600); err != nil {
			return nil, err
		}
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

// Untrust takes back every Trust in the checkout around dir.
func Untrust(dir string, env Env) error {
	l, err := loaderAt(dir, env)
	if err != nil {
		return err
	}
	return os.RemoveAll(l.trustDir())
}

func (l *loader) trustDir() string {
	return filepath.Join(l.env.DataDir(), "trust", fmt.Sprintf("%x", sha256.Sum256([]byte(l.config.Project))))
}

func (l *loader) trustFile(level string) string {
	return filepath.Join(l.trustDir(), fmt.Sprintf("%x", sha256.Sum256([]byte(level))))
}

// trusted reports whether every level is as it was when the user trusted it. One changed, new or
// deleted file ends the trust in all, since it may have been what held the others in check.
func (l *loader) trusted() (bool, error) {
	if _, err := os.Stat(l.trustDir()); missing(err) || !filepath.IsAbs(l.trustDir()) {
		return false, nil
	}
	hasFiles := false
	for _, level := range l.checkoutLevels() {
		recorded, err := os.ReadFile(l.trustFile(level))
		if err != nil && !missing(err) {
			return false, err
		}
		digest, _ := l.digest(level)
		if digest != string(recorded) {
			return false, nil
		}
		hasFiles = hasFiles || digest != ""
	}
	return hasFiles, nil
}

// digest covers a level's sources, the checkout's files that they bring in or run, and where its
// instruction files link to. It is "" if there are none.
func (l *loader) digest(level string) (digest string, files []string) {
	hash := sha256.New()
	add := func(name, content string) {
		fmt.Fprintf(hash, "%q %d\n%s", name, len(content), content)
		files = append(files, name)
	}
	for _, s := range l.sources {
		if s.level != level {
			continue
		}
		add(s.name, s.text)
		for _, path := range l.filesNamedBy(s) {
			content, _ := readText(path) // load reports it
			add(path, content)
		}
		for _, path := range slices.Sorted(maps.Keys(l.programsOf(s))) {
			if s.programs[path] != absent {
				add(path, s.programs[path])
			}
		}
	}
	for _, name := range instructionNames() {
		path := filepath.Join(level, name)
		if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
			add(path, target)
		}
	}
	if len(files) == 0 {
		return "", nil
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), files
}

// filesNamedBy lists a source's {file:} paths inside the checkout, where an agent could change them.
func (l *loader) filesNamedBy(s *source) (paths []string) {
	root, err := new(loader).parseJSONC(s.name, s.text)
	if s.section != "" || err != nil {
		return nil
	}
	note := func(scheme, name string) string {
		if scheme == "env" {
			return l.env.Get(name)
		}
		path := locate(name, s.dir, l.env.Home())
		if _, inside := within(l.config.Project, path); inside {
			paths = append(paths, path)
		}
		return ""
	}
	root.walk("", func(_ string, n *node) {
		for _, text := range append([]string{n.text()}, n.keys...) {
			replaceReferences(text, note)
		}
	})
	slices.Sort(paths)
	return slices.Compact(paths)
}
