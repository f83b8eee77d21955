//go:build !(linux || darwin || freebsd || netbsd)

package sys

import "errors"

func setSeal(int, []byte) error { return errors.ErrUnsupported }

func getSeal(int) ([]byte, error) { return nil, nil }
