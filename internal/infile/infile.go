// Package infile reads a user's file and notices if it changes meanwhile. The bytes
// that were read may then be ones that the file never held together.
package infile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// ErrChanged reports a file that was written to while it was being read.
var ErrChanged = errors.New("changed while it was being read")

// Open opens a file for [Watch].
func Open(path string) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{Watch(file), file}, nil
}

// Watch returns r as it is, unless it is a regular file. Reading that fails with
// [ErrChanged], in place of [io.EOF], if its size or its times have changed.
func Watch(r io.Reader) io.Reader {
	file, ok := r.(*os.File)
	if !ok {
		return r
	}
	before, err := file.Stat()
	if err == nil && !before.Mode().IsRegular() {
		return r
	}
	return &watched{file: file, before: before, err: err}
}

type watched struct {
	file   *os.File
	before fs.FileInfo
	read   int64
	// err is repeated, since io.ReadFull drops one that comes with its last bytes.
	err error
}

func (w *watched) Read(p []byte) (n int, err error) {
	if w.err != nil {
		return 0, w.err
	}
	n, w.err = w.file.Read(p)
	// A file that keeps growing may never end. Reading past the size proves nothing
	// by itself, since the files of /proc have none.
	if w.read += int64(n); w.err == io.EOF || w.err == nil && w.read > w.before.Size() { //nolint:errorlint // a reader returns it bare
		if err := w.check(); err != nil {
			w.err = err
		}
	}
	return n, w.err
}

func (w *watched) check() error {
	now, err := w.file.Stat()
	switch {
	case err != nil:
		return err
	case now.Size() != w.before.Size():
		return fmt.Errorf("%s %w, from %d to %d bytes", w.file.Name(), ErrChanged, w.before.Size(), now.Size())
	case !now.ModTime().Equal(w.before.ModTime()) || inodeChanged(w.before, now):
		return fmt.Errorf("%s %w", w.file.Name(), ErrChanged)
	}
	return nil
}
