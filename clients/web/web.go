// Package web holds the built web console. Its source is in src; `npm run build` makes dist.
package web

import (
	"embed"
	"io/fs"
)

//go:embed dist
var built embed.FS

// Files returns the console's files, with index.html at the top.
func Files() fs.FS {
	files, _ := fs.Sub(built, "dist") // It fails only for a malformed name.
	return files
}
