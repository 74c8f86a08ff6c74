package syntax

import (
	"strings"
	"sync"
)

type language struct {
	comment string
	// blocks are the two ends of comments and strings that may span lines.
	blocks   [][2]string
	keywords map[string]bool
	// anyCase: keywords match in capitals. keys: a word before : or = is a key. lifetimes: ' also stands alone.
	anyCase, keys, lifetimes bool
}

var constants = []string{"true", "false", "nil", "null", "None", "True", "False", "undefined", "NULL", "nullptr"}

// languages is keyed by the names of Markdown's fences and by file extensions.
var languages = sync.OnceValue(func() map[string]*language {
	const flow = "if else for while do switch case default break continue return "
	const objects = "class new this try catch finally throw import public private protected static "
	slashStar, backticks, triple := [2]string{"/*", "*/"}, [2]string{"`", "`"}, [2]string{`"""`, `"""`}
	all := map[string]*language{}
	add := func(names string, l language, keywords string) {
		l.keywords = map[string]bool{}
		for _, word := range strings.Fields(keywords) {
			l.keywords[word] = true
		}
		for _, name := range strings.Fields(names) {
			all[name] = &l
		}
	}
	curly := language{comment: "//", blocks: [][2]string{slashStar, triple}}
	templates := language{comment: "//", blocks: [][2]string{slashStar, backticks}}
	add("go golang", templates, "if else for switch case default break continue return chan const defer fallthrough func go goto "+
		"import interface map package range select struct type var")
	add("js javascript jsx mjs cjs ts typescript tsx", templates, flow+objects+"as async await const delete enum export extends from "+
		"function implements in instanceof interface let of readonly super type typeof var void yield")
	add("c h cc cpp cxx hpp c++ m", curly, flow+objects+"auto bool char const constexpr define delete double endif enum extern float goto "+
		"ifdef ifndef include inline int long namespace short signed sizeof struct template typedef typename union unsigned using virtual void volatile")
	add("java kt kotlin kts scala cs csharp dart groovy gradle", curly, flow+objects+"abstract async await boolean const def enum extends final "+
		"fun implements in int interface is long namespace object override package record sealed super throws using val var void when")
	add("swift", curly, flow+objects+"async await enum extension func guard in init let protocol self struct throws var")
	add("php", curly, flow+objects+"as const echo elseif extends fn foreach function implements interface match namespace use")
	add("zig", curly, flow+"catch comptime const defer enum errdefer error fn orelse pub struct test try union var")
	add("proto protobuf", curly, "enum import map message oneof option optional package repeated returns rpc service stream syntax")
	add("rs rust", language{comment: "//", blocks: [][2]string{slashStar}, lifetimes: true}, "as async await break const continue crate dyn "+
		"else enum fn for if impl in let loop match mod move mut pub ref return self Self static struct trait type unsafe use where while")
	add("py python pyi bzl bazel starlark", language{comment: "#", blocks: [][2]string{triple, {"'''", "'''"}}}, "and as assert async await "+
		"break class continue def del elif else except finally for from global if import in is lambda nonlocal not or pass raise return try while with yield")
	add("rb ruby ex exs elixir", language{comment: "#"}, "and begin case class def defmodule defp do else elsif end ensure fn if in module "+
		"not or raise require rescue return self then unless until when while yield")
	add("sh bash zsh shell console makefile make mk", language{comment: "#"}, "case do done elif else esac export fi for function if in local "+
		"return then until while")
	add("dockerfile docker", language{comment: "#"}, "ADD ARG AS CMD COPY ENTRYPOINT ENV EXPOSE FROM LABEL RUN USER VOLUME WORKDIR")
	add("lua", language{comment: "--", blocks: [][2]string{{"--[[", "]]"}}}, "and break do else elseif end for function if in local not or "+
		"repeat return then until while")
	add("hs haskell", language{comment: "--", blocks: [][2]string{{"{-", "-}"}}, lifetimes: true}, "case class data deriving do else if import "+
		"in instance let module newtype of then type where")
	add("sql", language{comment: "--", blocks: [][2]string{slashStar}, anyCase: true}, "alter and as by create delete distinct drop from group "+
		"having in index inner insert into is join key left limit not on or order primary select set table union update values where with")
	add("yaml yml toml ini tf hcl terraform", language{comment: "#", keys: true}, "")
	add("json jsonc jsonl", language{comment: "//"}, "")
	add("css scss less", language{blocks: [][2]string{slashStar}, keys: true}, "import important media")
	add("html xml svg vue svelte", language{blocks: [][2]string{{"<!--", "-->"}}}, "")
	return all
})
