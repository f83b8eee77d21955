//go:build !darwin

package outfile

import "os"

func syncToDrive(file *os.File) error { return file.Sync() }
