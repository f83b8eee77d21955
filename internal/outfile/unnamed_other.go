//go:build !linux

package outfile

import (
	"errors"
	"io/fs"
	"os"
)

func createUnnamed(*Dir, fs.FileMode) (*os.File, error) { return nil, errors.ErrUnsupported }

func unnamedPath(*os.File) string { return "" }

func linkUnnamed(*os.File, *Dir, string) error { return errors.ErrUnsupported }

func isOnDevice(*Dir, uint64) bool { return false }
