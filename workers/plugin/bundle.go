package plugin

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/covey-dev/covey/internal/config"
)

//go:embed host/*.ts
var hostSource embed.FS

// entry wraps a module. Its Zod is the one that it would import itself.
const entry = `export * as exported from %s
export const zod = () => import("@opencode-ai/plugin").then((m) => m.tool.schema).catch(() => import("zod").then((m) => m.z))`

// bundleHost writes the host program as one file of JavaScript.
func bundleHost(file string) error {
	return build(file, api.BuildOptions{EntryPoints: []string{"./main.ts"}}, func(b api.PluginBuild) {
		b.OnResolve(api.OnResolveOptions{Filter: `\.ts$`}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
			return api.OnResolveResult{Path: path.Join("host", args.Path), Namespace: "covey"}, nil
		})
		b.OnLoad(api.OnLoadOptions{Filter: ".", Namespace: "covey"}, func(args api.OnLoadArgs) (api.OnLoadResult, error) {
			source, err := hostSource.ReadFile(args.Path)
			return api.OnLoadResult{Contents: new(string(source)), Loader: api.LoaderTS}, err
		})
	})
}

// bundle writes a module, with the TypeScript and the files that it imports, as JavaScript that any
// runtime can load from anywhere. Installed JavaScript is imported from where it lies.
func bundle(file string, module config.Plugin) error {
	home, self := filepath.Dir(module.Module), module.Module
	if !filepath.IsAbs(module.Module) {
		var err error
		if home, err = installed(module); err != nil {
			return err
		}
		self = filepath.Join(home, "node_modules", module.Module, "package.json")
	}
	return build(file, api.BuildOptions{
		Stdin:  &api.StdinOptions{Contents: fmt.Sprintf(entry, literal(module.Module)), ResolveDir: home},
		Banner: map[string]string{"js": `const require = (await import("node:module")).createRequire(` + literal(self) + ")"},
		Define: map[string]string{
			"Bun.$": "globalThis.coveyShell", "import.meta.url": literal(fileURL(self)),
			"import.meta.path": literal(self), "import.meta.filename": literal(self), "__filename": literal(self),
			"import.meta.dir": literal(filepath.Dir(self)), "import.meta.dirname": literal(filepath.Dir(self)), "__dirname": literal(filepath.Dir(self)),
		},
	}, leavePackages)
}

func installed(module config.Plugin) (folder string, err error) {
	for _, folder := range module.Folders {
		if _, err := os.Stat(filepath.Join(folder, "node_modules", module.Module)); err == nil {
			return folder, nil
		}
	}
	if len(module.Folders) == 0 {
		return "", errors.New("it is not installed")
	}
	return "", fmt.Errorf("it is not installed, and Covey downloads nothing: run `npm install --prefix %s %s`", module.Folders[0], module.Module)
}

func leavePackages(b api.PluginBuild) {
	type again struct{}
	b.OnResolve(api.OnResolveOptions{Filter: `^[^./]`}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
		if args.PluginData != nil {
			return api.OnResolveResult{}, nil
		}
		found := b.Resolve(args.Path, api.ResolveOptions{ResolveDir: args.ResolveDir, Kind: args.Kind, PluginData: again{}})
		required := args.Kind == api.ResolveJSRequireCall
		switch extension := filepath.Ext(found.Path); {
		case found.External || args.Path == "bun" || strings.HasPrefix(args.Path, "bun:") || found.Path == "" && args.Kind != api.ResolveJSImportStatement:
			return api.OnResolveResult{Path: args.Path, External: true}, nil
		case found.Path == "":
			return api.OnResolveResult{}, fmt.Errorf("%s is not installed, and Covey downloads nothing: run `npm install --prefix %s %[1]s`", args.Path, filepath.Dir(args.ResolveDir))
		case !strings.Contains(found.Path, "/node_modules/") || extension != ".js" && extension != ".mjs" && extension != ".cjs":
			return api.OnResolveResult{Path: found.Path}, nil
		case required:
			return api.OnResolveResult{Path: found.Path, External: true}, nil
		}
		return api.OnResolveResult{Path: fileURL(found.Path), External: true}, nil
	})
}

func build(file string, options api.BuildOptions, setUp func(api.PluginBuild)) error {
	options.Bundle, options.Format, options.Platform, options.Target = true, api.FormatESModule, api.PlatformNode, api.ES2022
	options.Plugins, options.LogLevel, options.AbsWorkingDir = []api.Plugin{{Name: "covey", Setup: setUp}}, api.LogLevelSilent, "/"
	// A tsconfig.json could point an import at a file that trust does not cover.
	options.TsconfigRaw = "{}"
	options.Loader = map[string]api.Loader{".md": api.LoaderText}
	result := api.Build(options)
	if len(result.Errors) == 0 {
		return os.WriteFile(file, result.OutputFiles[0].Contents, 0o600)
	}
	first := result.Errors[0]
	if at := first.Location; at != nil && !strings.HasSuffix(at.File, "<stdin>") {
		return fmt.Errorf("%s:%d: %s", filepath.Base(at.File), at.Line, first.Text)
	}
	return errors.New(first.Text)
}

func fileURL(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

func literal(text string) string {
	quoted, _ := json.Marshal(text) // text always encodes
	return string(quoted)
}
