// Package language lists languages, with their language servers and formatters. Its tables are
// static data: linking them costs nothing at start-up. A list in them is a string of words.
package language

import (
	"path/filepath"
	"slices"
	"strings"
)

// ProjectBins are the folders in which a project keeps its own copies of programs.
const ProjectBins = "node_modules/.bin .venv/bin vendor/bin"

// Language is a kind of file.
type Language struct {
	// ID is the name that the Language Server Protocol knows it by.
	ID string
	// Files lists extensions, with their dot, and whole file names.
	Files string
}

// Of returns the ID of a file's language, or "".
func Of(path string) string {
	for _, l := range Languages {
		if Matches(strings.Fields(l.Files), path) {
			return l.ID
		}
	}
	return ""
}

// Files lists the extensions and file names of some languages.
func Files(ids string) (files []string) {
	wanted := strings.Fields(ids)
	for _, l := range Languages {
		if slices.Contains(wanted, l.ID) {
			files = append(files, strings.Fields(l.Files)...)
		}
	}
	return files
}

// Matches reports whether a file has one of these extensions or names.
func Matches(files []string, path string) bool {
	name := filepath.Base(path)
	return slices.ContainsFunc(files, func(f string) bool {
		return name == f || strings.HasPrefix(f, ".") && strings.HasSuffix(name, f)
	})
}

// Languages is ordered so that the first match for a file is the best.
var Languages = []Language{
	{"ada", ".adb .ads"},
	{"asm", ".s .S .asm"},
	{"astro", ".astro"},
	{"awk", ".awk"},
	{"bibtex", ".bib"},
	{"bicep", ".bicep"},
	{"c", ".c"},
	{"cairo", ".cairo"},
	{"clojure", ".clj .cljs .cljc .edn"},
	{"cmake", "CMakeLists.txt .cmake"},
	{"cpp", ".cc .cpp .cxx .c++ .h .hh .hpp .hxx .h++"},
	{"crystal", ".cr"},
	{"csharp", ".cs .csx"},
	{"css", ".css"},
	{"cuda", ".cu .cuh"},
	{"cue", ".cue"},
	{"d", ".d .di"},
	{"dart", ".dart"},
	{"dhall", ".dhall"},
	{"dockerfile", "Dockerfile Containerfile .dockerfile"},
	{"dot", ".dot .gv"},
	{"elixir", ".ex .exs"},
	{"elm", ".elm"},
	{"erb", ".erb"},
	{"erlang", ".erl .hrl"},
	{"fennel", ".fnl"},
	{"fish", ".fish"},
	{"fortran", ".f90 .f95 .f03 .f08 .F90 .for"},
	{"fsharp", ".fs .fsi .fsx"},
	{"futhark", ".fut"},
	{"gleam", ".gleam"},
	{"glsl", ".glsl .vert .frag .comp .geom"},
	{"go", ".go"},
	{"go.mod", "go.mod"},
	{"graphql", ".graphql .gql"},
	{"haskell", ".hs .lhs"},
	{"heex", ".heex"},
	{"html", ".html .htm"},
	{"idris", ".idr"},
	{"java", ".java"},
	{"javascript", ".js .mjs .cjs"},
	{"javascriptreact", ".jsx"},
	{"jq", ".jq"},
	{"json", ".json"},
	{"jsonc", ".jsonc"},
	{"jsonnet", ".jsonnet .libsonnet"},
	{"julia", ".jl"},
	{"just", "justfile Justfile .just"},
	{"kotlin", ".kt .kts"},
	{"latex", ".tex .sty .cls"},
	{"lean", ".lean"},
	{"less", ".less"},
	{"lua", ".lua"},
	{"luau", ".luau"},
	{"markdown", ".md .markdown"},
	{"meson", "meson.build meson.options meson_options.txt"},
	{"mojo", ".mojo"},
	{"nickel", ".ncl"},
	{"nim", ".nim .nims"},
	{"nix", ".nix"},
	{"nu", ".nu"},
	{"objective-c", ".m"},
	{"objective-cpp", ".mm"},
	{"ocaml", ".ml"},
	{"ocaml.interface", ".mli"},
	{"odin", ".odin"},
	{"opencl", ".cl"},
	{"perl", ".pl .pm"},
	{"php", ".php"},
	{"pkl", ".pkl"},
	{"prisma", ".prisma"},
	{"proto", ".proto"},
	{"purescript", ".purs"},
	{"python", ".py .pyi"},
	{"qml", ".qml"},
	{"r", ".R .r"},
	{"racket", ".rkt"},
	{"razor", ".razor .cshtml"},
	{"reason", ".re .rei"},
	{"rego", ".rego"},
	{"rescript", ".res .resi"},
	{"restructuredtext", ".rst"},
	{"ruby", ".rb .rake .gemspec .ru Gemfile Rakefile"},
	{"rust", ".rs"},
	{"scala", ".scala .sbt .sc"},
	{"scss", ".scss"},
	{"shellscript", ".sh .bash .ksh"},
	{"slint", ".slint"},
	{"sml", ".sml .sig"},
	{"solidity", ".sol"},
	{"sql", ".sql"},
	{"starlark", ".bzl .star .bazel BUILD"},
	{"svelte", ".svelte"},
	{"swift", ".swift"},
	{"systemverilog", ".sv .svh"},
	{"teal", ".tl"},
	{"templ", ".templ"},
	{"terraform", ".tf"},
	{"terraform-vars", ".tfvars"},
	{"toml", ".toml"},
	{"typescript", ".ts .mts .cts"},
	{"typescriptreact", ".tsx"},
	{"typespec", ".tsp"},
	{"typst", ".typ"},
	{"vala", ".vala .vapi"},
	{"verilog", ".v .vh"},
	{"vhdl", ".vhd .vhdl"},
	{"vim", ".vim"},
	{"vue", ".vue"},
	{"wgsl", ".wgsl"},
	{"xml", ".xml .xsd .xsl"},
	{"yaml", ".yaml .yml"},
	{"zig", ".zig .zon"},
}
