// Package filemode says which modes a store's files may be given.
package filemode

import (
	"fmt"
	"io/fs"
)

// Check accepts a mode that lets the owner read and write. It refuses execute bits,
// because directories get theirs from the read bits and blocks are not programs.
func Check(mode fs.FileMode) error {
	if mode&^0o666 != 0 || mode&0o600 != 0o600 {
		return fmt.Errorf("file mode %#o: want one from 0600 to 0666, without execute bits", uint32(mode))
	}
	return nil
}
