//go:build !(linux || darwin || freebsd || netbsd)

package sys

import "errors"

func setChecksum(int, []byte) error { return errors.ErrUnsupported }

func getChecksum(int) ([]byte, error) { return nil, nil }
