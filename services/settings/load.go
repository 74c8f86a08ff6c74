package settings

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/covey-dev/covey/internal/config"
)

// Load reads the file as a role sees it. It checks the shape of every section, but resolves
// {env:NAME} and {file:PATH} only in the role's own, so a secret need be given to no other role.
func Load(path string, role Role, env config.Env) (*Config, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	r := &resolver{env: env, dir: filepath.Dir(path), files: []string{path}}
	c, err := r.load(text, role)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", path, strings.TrimPrefix(strings.TrimPrefix(err.Error(), "json: "), "hujson: "))
	}
	return c, nil
}

type resolver struct {
	env   config.Env
	dir   string
	files []string
	err   error
}

func (r *resolver) load(text []byte, role Role) (*Config, error) {
	text, err := hujson.Standardize(bytes.TrimPrefix(text, []byte("\uFEFF")))
	if err != nil {
		return nil, err
	}
	strict := json.NewDecoder(bytes.NewReader(text))
	strict.DisallowUnknownFields()
	var written map[string]any
	if err := cmp.Or(strict.Decode(&Config{}), json.Unmarshal(text, &written)); err != nil {
		return nil, err
	}
	maps.DeleteFunc(written, func(section string, _ any) bool { return !slices.Contains(sections(role), strings.ToLower(section)) })
	resolved, err := json.Marshal(r.resolve(written))
	c := defaults()
	if err := cmp.Or(r.err, err, json.Unmarshal(resolved, c)); err != nil {
		return nil, err
	}
	c.Files = r.files
	return c, c.check(role)
}

// sections names those that a role uses.
func sections(role Role) (names []string) {
	for field := range reflect.TypeFor[Config]().Fields() {
		if roles, some := field.Tag.Lookup("roles"); !some || slices.Contains(strings.Fields(roles), string(role)) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			names = append(names, name)
		}
	}
	return names
}

func (r *resolver) resolve(value any) any {
	switch value := value.(type) {
	case string:
		return regexp.MustCompile(`\{(env|file):[^{}]+\}`).ReplaceAllStringFunc(value, r.fetch)
	case []any:
		for i := range value {
			value[i] = r.resolve(value[i])
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			value[key] = r.resolve(value[key])
		}
	}
	return value
}

func (r *resolver) fetch(reference string) string {
	kind, name, _ := strings.Cut(strings.Trim(reference, "{}"), ":")
	if kind == "env" {
		if r.env.Get(name) == "" {
			r.err = cmp.Or(r.err, fmt.Errorf("the variable %s is not set", name))
		}
		return r.env.Get(name)
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(r.dir, name)
	}
	content, err := os.ReadFile(name)
	r.files, r.err = append(r.files, name), cmp.Or(r.err, err)
	return strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
}
