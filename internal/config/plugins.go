package config

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// addScripts adds the modules that lie directly in a folder of tools or plugins.
func (l *loader) addScripts(folder, section, level string) {
	entries, _ := os.ReadDir(folder) // a file of this name holds none
	for _, entry := range entries {
		name := entry.Name()
		if slices.Contains([]string{".js", ".ts", ".mjs", ".mts"}, filepath.Ext(name)) && !strings.HasSuffix(name, ".d.ts") && name[0] != '.' {
			l.addFile(source{name: filepath.Join(folder, name), level: level, section: section})
		}
	}
}

// addPrograms takes a source's plugins and hooks out of its tree, since they add up and do not merge.
func (l *loader) addPrograms(s *source, tree *node) {
	if !l.distrusts(s) && len(l.programsOf(s)) > 0 {
		if l.config.Pinned == nil {
			l.config.Pinned = map[string]string{}
		}
		maps.Copy(l.config.Pinned, s.programs)
	}
	pure := l.flag("OPENCODE_PURE") || l.flag("COVEY_PURE")
	if plugins := tree.take("plugin"); plugins != nil && !pure {
		l.addPlugins(s, plugins)
		l.config.written = append(l.config.written, nest(plugins, "plugin"))
	}
	if hooks := tree.take("hooks"); hooks != nil && !pure {
		l.addHooks(hooks)
		l.config.written = append(l.config.written, nest(hooks, "hooks"))
	}
}

// addPlugins takes a source's `plugin` entries. One that is named again moves to its later place.
func (l *loader) addPlugins(s *source, entries *node) {
	for _, entry := range entries.list() {
		spec, plugin := entry, Plugin{Tools: s.section == "tool"}
		if pair := entry.list(); len(pair) == 2 {
			spec, plugin.Options = pair[0], pair[1].plain()
		}
		if spec.text() == "" {
			l.fail(entry.at.errorf("plugin", "want a package or a path, or a list of that and its options"))
			continue
		}
		if plugin.Module = l.pluginPath(spec.text(), s); plugin.Module == "" {
			plugin.Module, plugin.Folders = l.pluginPackage(spec.text(), s)
		} else {
			text, _ := readText(plugin.Module) // loading it will say what is wrong
			plugin.Guard, plugin.Hash = !plugin.Tools && strings.Contains(text, "tool.execute.before"), hashFile(plugin.Module)
		}
		l.config.Plugins = append(slices.DeleteFunc(l.config.Plugins, func(p Plugin) bool { return p.Module == plugin.Module }), plugin)
	}
}

// pluginPath returns "" for the name of a package.
func (l *loader) pluginPath(spec string, s *source) string {
	if u, err := url.Parse(spec); err == nil && u.Scheme == "file" {
		spec = "./" + u.Opaque
		if u.Opaque == "" {
			spec = u.Host + u.Path
		}
	}
	if strings.IndexAny(spec, "./~") != 0 {
		return ""
	}
	return locate(spec, s.dir, l.env.Home())
}

// pluginPackage gives a package's name and where to look for it: beside the file that names it,
// among the user's own, and where OpenCode installs. Only a checkout's own file leads into the checkout.
func (l *loader) pluginPackage(spec string, s *source) (name string, folders []string) {
	name, version, _ := strings.Cut(spec[1:], "@")
	name = spec[:1] + name
	if filepath.IsAbs(s.name) {
		folders = append(folders, s.dir)
	}
	if s.level != "" {
		folders = append(folders, filepath.Join(s.level, ".covey"), filepath.Join(s.level, ".opencode"))
	}
	cache := filepath.Join(filepath.Dir(l.env.xdg("XDG_CACHE_HOME", ".cache")), "opencode")
	folders = append(folders, l.env.ConfigDir(), l.env.openCodeDir(), filepath.Join(cache, "packages", name+"@"+cmp.Or(version, "latest")), cache)
	return name, slices.DeleteFunc(folders, func(folder string) bool { return !filepath.IsAbs(folder) })
}

// addHooks puts a source's hooks after those of the sources before it, so that none displaces a guard.
func (l *loader) addHooks(written *node) {
	known := map[string]bool{}
	for _, name := range HookNames() {
		known[name] = true
	}
	for name, list := range written.members() {
		var hooks []Hook
		_ = list.decode(&hooks) // check has reported a wrong type
		if key := joinKey("hooks", name); !known[name] {
			l.fail(list.at.errorf(key, "no such hook; want one of %s", strings.Join(HookNames(), ", ")))
		} else if slices.ContainsFunc(hooks, func(h Hook) bool { return len(h.Command) == 0 }) {
			l.fail(list.at.errorf(key, "each hook needs a command"))
		}
		if l.config.Hooks == nil {
			l.config.Hooks = map[string][]Hook{}
		}
		l.config.Hooks[name] = append(l.config.Hooks[name], hooks...)
	}
}
