package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/caslfs/flatfs/internal/infile"
)

// interruptible lets a context end a read that is waiting on a pipe or a person.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	out, in := io.Pipe()
	context.AfterFunc(ctx, func() { _ = in.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.CopyBuffer(in, struct{ io.Reader }{infile.Watch(r)}, make([]byte, 1<<20))
		_ = in.CloseWithError(err)
	}()
	return out
}

func checkStdinOnce(files []string) error {
	if first := slices.Index(files, "-"); first >= 0 && slices.Contains(files[first+1:], "-") {
		return errors.New("stdin (-) can be given only once")
	}
	return nil
}

// sizeOfInputs checks the files before a store is made for them. The size is 0 if unknown.
func sizeOfInputs(files []string) (total int64, err error) {
	if err := checkStdinOnce(files); err != nil {
		return 0, err
	}
	for _, file := range files {
		if file == "-" {
			continue
		}
		info, err := os.Stat(file)
		if err != nil {
			return 0, err
		}
		if info.IsDir() {
			return 0, fmt.Errorf("%s is a folder; `casl add` stores those", file)
		}
		total += info.Size()
	}
	if slices.Contains(files, "-") {
		return 0, nil
	}
	return total, nil
}

// openInput opens a file, or stdin for "-". Reading either fails if it is a file that changes meanwhile.
func (a *app) openInput(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(a.stdin()), nil
	}
	return infile.Open(path)
}

func inputName(file string) string {
	if file == "-" {
		return "stdin"
	}
	return file
}
