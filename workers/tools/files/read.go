package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/covey-dev/covey/internal/edit"
	"github.com/covey-dev/covey/internal/fileset"
	"github.com/covey-dev/covey/workers/tools"
	"github.com/covey-dev/covey/workers/tools/output"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

const (
	maxLineBytes = 2000
	// sniffBytes is how much of a file says whether it is text.
	sniffBytes = 4096
)

// Read shows a file or a folder.
func Read(ctx context.Context, call *workspace.Call, args tools.ReadArgs) (workspace.Result, error) {
	path := call.Resolve(args.FilePath)
	limits := call.Limits()
	limits.Lines = min(cmp.Or(args.Limit, limits.Lines), limits.Lines)
	page := &page{first: max(args.Offset, 1), limits: limits}
	var result workspace.Result
	info, err := os.Stat(path)
	switch {
	case os.IsNotExist(err):
		return result, missing(path)
	case err != nil:
	case info.IsDir():
		result.Output, err = readFolder(path, page)
	case info.Mode().IsRegular():
		result, err = readFile(ctx, path, info.Size(), page)
	default:
		err = fileset.ErrSpecial
	}
	if err != nil {
		return workspace.Result{}, fmt.Errorf("cannot read %s: %w", path, workspace.Cause(err))
	}
	return result, nil
}

// page is the part of a list of lines that one call shows.
type page struct {
	first  int
	limits output.Limits
	text   strings.Builder
	shown  int
	full   bool
}

func (p *page) add(line string) {
	p.full = p.full || p.shown == p.limits.Lines || p.shown > 0 && p.text.Len()+len(line) >= p.limits.Bytes
	if !p.full {
		p.text.WriteString(line + "\n")
		p.shown++
	}
}

// finish adds a footer. A total of -1 is unknown.
func (p *page) finish(total int, unit string) (string, error) {
	last := p.first + p.shown - 1
	switch {
	case total == 0:
		return "(empty)", nil
	case p.shown == 0:
		return "", fmt.Errorf("offset %d is past the end: it has %d %s", p.first, total, unit)
	case total < 0:
		return fmt.Sprintf("%s(%s %d-%d; continue with offset %d)", &p.text, unit, p.first, last, last+1), nil
	case last < total:
		return fmt.Sprintf("%s(%s %d-%d of %d; continue with offset %d)", &p.text, unit, p.first, last, total, last+1), nil
	default:
		return fmt.Sprintf("%s(end; %s: %d)", &p.text, unit, total), nil
	}
}

func readFolder(path string, page *page) (string, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return "", err
	}
	for _, entry := range entries[min(page.first-1, len(entries)):] {
		if entry.IsDir() {
			page.add(entry.Name() + "/")
		} else {
			page.add(entry.Name())
		}
	}
	return page.finish(len(entries), "entries")
}

func readFile(ctx context.Context, path string, size int64, page *page) (result workspace.Result, err error) {
	file, err := openRegular(path)
	if err != nil {
		return result, err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	// A file that is too big to change is not read to its end. The hash is taken first, so that a
	// change during the read counts as unseen.
	whole := size <= maxEditBytes
	if whole {
		hash, err := fileset.HashReader(io.NewSectionReader(file, 0, size), size)
		if err != nil {
			return result, err
		}
		result.Seen = map[string]string{edit.Shown(path): hash}
	}
	reader := bufio.NewReaderSize(file, int(min(max(size, sniffBytes), 64<<10)))
	start, _ := reader.Peek(sniffBytes) // An error comes again with the lines.
	if mediaType := workspace.MediaType(start); mediaType != "" {
		return result, result.Attach(path, mediaType, reader)
	}
	if utf16Order(start) != nil && whole {
		content, err := io.ReadAll(reader)
		if err != nil {
			return result, err
		}
		text, _ := decode(content)
		reader.Reset(strings.NewReader(text))
		start, _ = reader.Peek(sniffBytes)
	}
	if bytes.IndexByte(start, 0) >= 0 {
		return result, fmt.Errorf("it is a binary file of %d bytes", size)
	}
	if bytes.HasPrefix(start, []byte("\ufeff")) {
		_, _ = reader.Discard(len("\ufeff"))
	}
	result.Output, err = readLines(reader, page, whole)
	return result, err
}

func readLines(reader *bufio.Reader, page *page, count bool) (string, error) {
	for number := 1; ; number++ {
		line, more, err := reader.ReadLine()
		switch {
		case errors.Is(err, io.EOF):
			return page.finish(number-1, "lines")
		case err != nil:
			return "", err
		case page.full && !count:
			return page.finish(-1, "lines")
		}
		wanted, length := number >= page.first && !page.full, len(line)
		var text string
		if wanted {
			text = output.Clip(string(line[:min(length, maxLineBytes+1)]), maxLineBytes)
		}
		for more {
			line, more, _ = reader.ReadLine() // An error comes again with the next line.
			length += len(line)
		}
		if wanted && length > len(text) {
			text += fmt.Sprintf(" [... cut: the line has %d bytes]", length)
		}
		if wanted {
			page.add(fmt.Sprintf("%d: %s", number, edit.Shown(text)))
		}
	}
}
