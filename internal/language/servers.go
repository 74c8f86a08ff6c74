package language

// Server is a language server that speaks on its standard input and output.
type Server struct {
	// ID names it in the configuration, as OpenCode does where it has the same server.
	ID, Command, Languages string
	// Roots are the files that mark the folder it is started in. With none, that is the project.
	Roots string
	// Needs, if set, takes the place of Roots: the server is used only beneath one of these.
	Needs string
	// Linter says that it reports errors beside a language's own server, and answers no questions.
	Linter bool
	// Options is JSON: its initialization options, and its settings.
	Options string
}

const (
	scripts     = "javascript javascriptreact typescript typescriptreact"
	pythonRoots = "pyproject.toml pyrightconfig.json setup.py setup.cfg requirements.txt Pipfile"
)

// Servers is ordered by preference: a file gets the first that is installed, and every linter.
var Servers = []Server{
	{ID: "deno", Command: "deno lsp", Languages: scripts, Needs: "deno.json deno.jsonc", Options: `{"enable":true}`},
	{
		ID: "typescript", Command: "typescript-language-server --stdio", Languages: scripts, Roots: "tsconfig.json jsconfig.json package.json",
		Options: `{"disableAutomaticTypingAcquisition":true,"tsserver":{"useSyntaxServer":"never"}}`,
	},
	{ID: "tsgo", Command: "tsgo --lsp --stdio", Languages: scripts, Roots: "tsconfig.json jsconfig.json package.json"},
	{ID: "biome", Command: "biome lsp-proxy", Languages: scripts, Needs: "biome.json biome.jsonc", Linter: true},
	{ID: "oxlint", Command: "oxlint --lsp", Languages: scripts, Needs: ".oxlintrc.json", Linter: true},
	{
		ID: "eslint", Command: "vscode-eslint-language-server --stdio", Languages: scripts,
		Needs: "eslint.config.js eslint.config.mjs eslint.config.cjs eslint.config.ts", Linter: true, Options: `{"validate":"on","run":"onType","nodePath":"","experimental":{},"problems":{},"rulesCustomizations":[]}`,
	},
	{
		ID: "gopls", Command: "gopls", Languages: "go go.mod", Roots: "go.mod go.work",
		// It publishes in several passes, and only its progress reports say when the last is done.
		Options: `{"diagnosticsDelay":"0s","verboseWorkDoneProgress":true,"symbolScope":"workspace"}`,
	},
	{ID: "pyright", Command: "pyright-langserver --stdio", Languages: "python", Roots: pythonRoots},
	{ID: "basedpyright", Command: "basedpyright-langserver --stdio", Languages: "python", Roots: pythonRoots},
	{ID: "ty", Command: "ty server", Languages: "python", Roots: pythonRoots},
	{ID: "pylsp", Command: "pylsp", Languages: "python", Roots: pythonRoots},
	{ID: "clangd", Command: "clangd --background-index=false", Languages: "c cpp cuda objective-c objective-cpp opencl", Roots: "compile_commands.json compile_flags.txt .clangd"},
	{ID: "rust", Command: "rust-analyzer", Languages: "rust", Roots: "Cargo.lock"},
	{ID: "ada", Command: "ada_language_server", Languages: "ada", Roots: "alire.toml"},
	{ID: "asm-lsp", Command: "asm-lsp", Languages: "asm", Roots: ".asm-lsp.toml"},
	{
		ID: "astro", Command: "astro-ls --stdio", Languages: "astro", Roots: "package.json",
		Options: `{"typescript":{"tsdk":"node_modules/typescript/lib"}}`,
	},
	{ID: "awk", Command: "awk-language-server", Languages: "awk"},
	{ID: "bash", Command: "bash-language-server start", Languages: "shellscript"},
	{ID: "bicep", Command: "bicep-langserver", Languages: "bicep", Roots: "bicepconfig.json"},
	{ID: "buf", Command: "buf lsp serve", Languages: "proto", Roots: "buf.yaml"},
	{ID: "cairo", Command: "scarb cairo-language-server", Languages: "cairo", Roots: "Scarb.toml"},
	{ID: "clojure-lsp", Command: "clojure-lsp", Languages: "clojure", Roots: "deps.edn project.clj shadow-cljs.edn bb.edn"},
	{ID: "cmake", Command: "cmake-language-server", Languages: "cmake", Roots: "CMakePresets.json"},
	{ID: "crystalline", Command: "crystalline", Languages: "crystal", Roots: "shard.yml"},
	{ID: "csharp", Command: "csharp-ls", Languages: "csharp", Roots: "global.json"},
	{ID: "css", Command: "vscode-css-language-server --stdio", Languages: "css scss less", Roots: "package.json"},
	{ID: "cue", Command: "cue lsp", Languages: "cue", Roots: "cue.mod"},
	{ID: "dart", Command: "dart language-server --protocol=lsp", Languages: "dart", Roots: "pubspec.yaml"},
	{ID: "dhall", Command: "dhall-lsp-server", Languages: "dhall"},
	{ID: "dockerfile", Command: "docker-langserver --stdio", Languages: "dockerfile"},
	{ID: "dot", Command: "dot-language-server --stdio", Languages: "dot"},
	{ID: "elixir-ls", Command: "elixir-ls", Languages: "elixir heex", Roots: "mix.exs"},
	{ID: "elm", Command: "elm-language-server", Languages: "elm", Roots: "elm.json"},
	{ID: "elp", Command: "elp server", Languages: "erlang", Roots: "rebar.config"},
	{ID: "erlang-ls", Command: "erlang_ls", Languages: "erlang", Roots: "rebar.config erlang.mk"},
	{ID: "fennel-ls", Command: "fennel-ls", Languages: "fennel", Roots: "flsproject.fnl"},
	{ID: "fish-lsp", Command: "fish-lsp start", Languages: "fish"},
	{ID: "fortls", Command: "fortls --disable_autoupdate", Languages: "fortran", Roots: ".fortls fpm.toml"},
	{ID: "fsharp", Command: "fsautocomplete", Languages: "fsharp", Roots: "global.json", Options: `{"AutomaticWorkspaceInit":true}`},
	{ID: "futhark", Command: "futhark lsp", Languages: "futhark", Roots: "futhark.pkg"},
	{ID: "gleam", Command: "gleam lsp", Languages: "gleam", Roots: "gleam.toml"},
	{ID: "glsl", Command: "glsl_analyzer", Languages: "glsl"},
	{ID: "graphql", Command: "graphql-lsp server -m stream", Languages: "graphql", Roots: "package.json"},
	{ID: "haskell-language-server", Command: "haskell-language-server-wrapper --lsp", Languages: "haskell", Roots: "hie.yaml stack.yaml cabal.project"},
	{ID: "herb", Command: "herb-language-server --stdio", Languages: "erb", Roots: "Gemfile"},
	{ID: "html", Command: "vscode-html-language-server --stdio", Languages: "html", Roots: "package.json"},
	{ID: "idris2", Command: "idris2-lsp", Languages: "idris", Roots: "pack.toml"},
	{ID: "jdtls", Command: "jdtls", Languages: "java", Roots: "settings.gradle settings.gradle.kts pom.xml"},
	{ID: "jq-lsp", Command: "jq-lsp", Languages: "jq"},
	{ID: "json", Command: "vscode-json-language-server --stdio", Languages: "json jsonc", Options: `{"handledSchemaProtocols":["file"]}`},
	{ID: "jsonnet", Command: "jsonnet-language-server", Languages: "jsonnet", Roots: "jsonnetfile.json"},
	{
		ID: "julials", Command: "julia --startup-file=no --history-file=no -e Base.require(Main,:LanguageServer).runserver()", Languages: "julia",
		Needs: "Project.toml JuliaProject.toml",
	},
	{ID: "just-lsp", Command: "just-lsp", Languages: "just"},
	{ID: "kotlin-ls", Command: "kotlin-lsp --stdio", Languages: "kotlin", Roots: "settings.gradle.kts settings.gradle pom.xml"},
	{ID: "kotlin-language-server", Command: "kotlin-language-server", Languages: "kotlin", Roots: "settings.gradle.kts settings.gradle pom.xml"},
	{ID: "lean", Command: "lake serve", Languages: "lean", Needs: "lakefile.lean lakefile.toml"},
	{ID: "lemminx", Command: "lemminx", Languages: "xml"},
	{ID: "lua-ls", Command: "lua-language-server", Languages: "lua", Roots: ".luarc.json .luarc.jsonc"},
	{ID: "luau-lsp", Command: "luau-lsp lsp", Languages: "luau", Roots: ".luaurc"},
	{ID: "marksman", Command: "marksman server", Languages: "markdown", Roots: ".marksman.toml"},
	{ID: "mesonlsp", Command: "mesonlsp --lsp", Languages: "meson"},
	{ID: "metals", Command: "metals", Languages: "scala", Roots: "build.sbt build.mill build.sc"},
	{ID: "millet", Command: "millet-ls", Languages: "sml", Roots: "millet.toml"},
	{ID: "mojo", Command: "mojo-lsp-server", Languages: "mojo", Roots: "pixi.toml"},
	{ID: "nickel", Command: "nls", Languages: "nickel"},
	{ID: "nim", Command: "nimlangserver", Languages: "nim", Roots: "nimble.lock"},
	{ID: "nixd", Command: "nixd", Languages: "nix", Roots: "flake.nix"},
	{ID: "nil", Command: "nil", Languages: "nix", Roots: "flake.nix"},
	{ID: "nu", Command: "nu --lsp", Languages: "nu"},
	{ID: "ocaml-lsp", Command: "ocamllsp", Languages: "ocaml ocaml.interface reason", Roots: "dune-project"},
	{ID: "ols", Command: "ols", Languages: "odin", Roots: "ols.json"},
	{ID: "perlnavigator", Command: "perlnavigator --stdio", Languages: "perl", Roots: "cpanfile Makefile.PL"},
	{ID: "php intelephense", Command: "intelephense --stdio", Languages: "php", Roots: "composer.json", Options: `{"telemetry":{"enabled":false}}`},
	{ID: "phpactor", Command: "phpactor language-server", Languages: "php", Roots: "composer.json"},
	{ID: "pkl", Command: "pkl-lsp", Languages: "pkl", Roots: "PklProject"},
	{ID: "prisma", Command: "prisma-language-server --stdio", Languages: "prisma", Roots: "package.json"},
	{ID: "purescript", Command: "purescript-language-server --stdio", Languages: "purescript", Roots: "spago.yaml spago.dhall"},
	{ID: "qmlls", Command: "qmlls", Languages: "qml", Roots: ".qmlls.ini"},
	{ID: "r", Command: "R --no-echo -e languageserver::run()", Languages: "r", Needs: "DESCRIPTION renv.lock"},
	{ID: "racket", Command: "racket --lib racket-langserver", Languages: "racket", Roots: "info.rkt"},
	{ID: "razor", Command: "roslyn-language-server --stdio", Languages: "razor csharp", Roots: "global.json"},
	{ID: "regal", Command: "regal language-server", Languages: "rego", Roots: ".regal"},
	{ID: "rescript", Command: "rescript-language-server --stdio", Languages: "rescript", Roots: "rescript.json"},
	{ID: "esbonio", Command: "esbonio", Languages: "restructuredtext", Roots: "conf.py"},
	{ID: "ruby-lsp", Command: "ruby-lsp", Languages: "ruby", Roots: "Gemfile"},
	{ID: "solargraph", Command: "solargraph stdio", Languages: "ruby", Roots: "Gemfile"},
	{ID: "serve-d", Command: "serve-d", Languages: "d", Roots: "dub.json dub.sdl"},
	{ID: "slint", Command: "slint-lsp", Languages: "slint"},
	{ID: "solidity", Command: "nomicfoundation-solidity-language-server --stdio", Languages: "solidity", Roots: "foundry.toml package.json"},
	{ID: "sourcekit-lsp", Command: "sourcekit-lsp", Languages: "swift", Roots: "Package.swift"},
	{ID: "sqruff", Command: "sqruff lsp", Languages: "sql", Needs: ".sqruff"},
	{ID: "starpls", Command: "starpls server", Languages: "starlark", Roots: "MODULE.bazel WORKSPACE"},
	{ID: "svelte", Command: "svelteserver --stdio", Languages: "svelte", Roots: "package.json"},
	{ID: "taplo", Command: "taplo lsp stdio", Languages: "toml", Roots: ".taplo.toml taplo.toml"},
	{ID: "teal", Command: "teal-language-server", Languages: "teal", Roots: "tlconfig.lua"},
	{ID: "templ", Command: "templ lsp", Languages: "templ", Roots: "go.mod"},
	{ID: "terraform", Command: "terraform-ls serve", Languages: "terraform terraform-vars", Roots: ".terraform.lock.hcl"},
	{ID: "texlab", Command: "texlab", Languages: "latex bibtex", Roots: ".latexmkrc latexmkrc"},
	{ID: "tinymist", Command: "tinymist", Languages: "typst", Roots: "typst.toml"},
	{ID: "typespec", Command: "tsp-server --stdio", Languages: "typespec", Roots: "tspconfig.yaml"},
	{ID: "vala", Command: "vala-language-server", Languages: "vala"},
	{ID: "verible", Command: "verible-verilog-ls", Languages: "verilog systemverilog", Roots: "verible.filelist"},
	{ID: "vhdl", Command: "vhdl_ls", Languages: "vhdl", Roots: "vhdl_ls.toml"},
	{ID: "vim", Command: "vim-language-server --stdio", Languages: "vim"},
	{ID: "vue", Command: "vue-language-server --stdio", Languages: "vue", Roots: "package.json"},
	{ID: "wgsl", Command: "wgsl-analyzer", Languages: "wgsl"},
	{ID: "yaml-ls", Command: "yaml-language-server --stdio", Languages: "yaml", Options: `{"yaml":{"schemaStore":{"enable":false}}}`},
	{ID: "zls", Command: "zls", Languages: "zig", Roots: "build.zig"},
}
