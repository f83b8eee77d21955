package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/mattn/go-isatty"

	"github.com/caslfs/flatfs/internal/display"
)

// warn writes a message to stderr. It is safe for concurrent use.
func (a *app) warn(format string, args ...any) {
	a.stderrLock.Lock()
	defer a.stderrLock.Unlock()
	for line := range strings.SplitSeq(strings.TrimSpace(fmt.Sprintf(format, args...)), "\n") {
		_, _ = fmt.Fprintln(a.stderr, "casl:", printable(line))
	}
}

// result prints one result: value with --json, or else a line of text.
func (a *app) result(value any, text string) error {
	if a.json {
		return json.NewEncoder(a.stdout).Encode(value)
	}
	_, _ = a.stdout.WriteString(text)
	return a.stdout.WriteByte('\n') // a bufio.Writer repeats its first error
}

// printable escapes what a terminal would act on. Use it for every name that
// comes from a file system or a DAG.
func printable(text string) string { return display.Escaped(text, '\t') }

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && isatty.IsTerminal(file.Fd())
}

// writeOutput runs write on stdout if path is "" or "-". Otherwise the file
// appears, or is replaced, only once it is complete.
func (a *app) writeOutput(path string, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return write(a.stdout)
	}
	mode, replaces := fs.FileMode(0o666), false
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // a device or a pipe
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	} else if err == nil {
		mode, replaces = info.Mode().Perm(), true
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	temp := filepath.Join(filepath.Dir(path), ".casl-"+rand.Text())
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return fmt.Errorf("create %s: %w", path, errors.Unwrap(err))
	}
	if err = write(file); err == nil && replaces { // or a power cut could leave neither file
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp)
	}
	return err
}
