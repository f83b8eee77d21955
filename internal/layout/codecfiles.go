package layout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/caslfs/flatfs/backend"
)

// CheckCodecFiles says what is wrong with a CASL store's codec table, if anything. It also
// finds what stops only a writer: readers end at the first number that has no file,
// and the next writer runs into what is left. Damage matches [ErrBadMarker].
func CheckCodecFiles(ctx context.Context, b backend.Backend) error {
	paths, listErr := ListCodecFiles(ctx, b) // first, since another process may be adding files
	table, err := LoadCodecs(ctx, b, nil)
	switch files := table.Files(); {
	case err != nil:
		return err
	case errors.Is(listErr, backend.ErrNotDir):
		return fmt.Errorf("%w: %w", ErrBadMarker, listErr)
	case int64(len(paths)) > files:
		return fmt.Errorf("%w: %s is there, but %s is not a readable file", ErrBadMarker, paths[files], CodecFile(files+1))
	}
	return listErr
}

// ListCodecFiles is the numbered entries of a local store's codec directory, in order.
func ListCodecFiles(ctx context.Context, b backend.Backend) (paths []string, err error) {
	local := b.Traits().Local
	if local == nil {
		return nil, nil
	}
	names, err := local.ListHidden(ctx, CodecDir)
	var numbers []int64
	for _, name := range names {
		if n, _ := strconv.ParseInt(name, 10, 64); n > 0 && strconv.FormatInt(n, 10) == name {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	for _, n := range numbers {
		paths = append(paths, CodecFile(n))
	}
	return paths, err
}
