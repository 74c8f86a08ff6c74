package cli

import (
	"bufio"
	"io"
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

func terminalFile(stream any) (*os.File, bool) {
	file, ok := stream.(*os.File)
	return file, ok && term.IsTerminal(int(file.Fd()))
}

// inBackground reports whether the shell has given the terminal to another command.
func inBackground(terminal *os.File) bool {
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground != unix.Getpgrp()
}

// keyboard gives the lines that the user types.
type keyboard struct {
	file *os.File
	// lines is nil until the first listen, since a background job stops when it reads its terminal.
	// It is closed at the end of input.
	lines chan string
}

// openKeyboard returns nil unless a user can both see a question and answer it.
func (a *app) openKeyboard() *keyboard {
	if _, visible := terminalFile(a.stderr); !visible {
		return nil
	}
	file, ok := terminalFile(a.stdin)
	if !ok {
		var err error
		if file, err = os.Open("/dev/tty"); err != nil {
			return nil
		}
	}
	return &keyboard{file: file}
}

// listen discards what was typed ahead, which was not meant as an answer to the coming question.
func (k *keyboard) listen() {
	discardTyped(int(k.file.Fd()))
	select {
	case <-k.lines:
	default:
	}
	if k.lines == nil {
		k.lines = make(chan string)
		go readLines(k.file, k.lines)
	}
}

func readLines(in io.Reader, lines chan<- string) {
	defer close(lines)
	for scanner := bufio.NewScanner(in); scanner.Scan(); {
		lines <- validText(scanner.Text())
	}
}
