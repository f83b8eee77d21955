package flatfs

import (
	"context"
	"errors"
	"io"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/layout"
)

// Get returns a block's bytes, verified. It fails with [ErrNotFound] or [ErrCorrupt].
func (s *Store) Get(ctx context.Context, c cid.Cid) ([]byte, error) {
	id, err := s.namer.FromCID(c)
	if err != nil {
		return nil, ErrNotFound
	}
	return s.get(ctx, id)
}

func (s *Store) get(ctx context.Context, id layout.ID) (data []byte, err error) {
	err = s.find(ctx, id, func(path string) error {
		data, err = s.checker.Read(ctx, path, id.Hash)
		return err
	})
	return data, err
}

// Blob is an open block. It is for one goroutine.
type Blob interface {
	io.ReadSeekCloser
	Size() int64
}

// Open returns a block of any size as a stream. The whole block is verified
// first, so damage fails here with [ErrCorrupt] and no byte of it is given out.
// A large block is thus read twice; should it change in between, Read fails
// before the first wrong byte.
func (s *Store) Open(ctx context.Context, c cid.Cid) (blob Blob, err error) {
	id, err := s.namer.FromCID(c)
	if err != nil {
		return nil, ErrNotFound
	}
	err = s.find(ctx, id, func(path string) error {
		blob, err = s.checker.Open(ctx, path, id.Hash)
		return err
	})
	return blob, err
}

// Has says whether a block is there. It does not hash the block, but is false
// for one that is empty when it should not be, or that failed a check.
func (s *Store) Has(ctx context.Context, c cid.Cid) (bool, error) {
	_, err := s.Stat(ctx, c)
	return present(err)
}

func present(statErr error) (bool, error) {
	if statErr == nil || errors.Is(statErr, ErrNotFound) || block.Unusable(statErr) {
		return statErr == nil, nil
	}
	return false, statErr
}

// Size is a block's length. Where Has is false for damage, it fails with [ErrCorrupt].
func (s *Store) Size(ctx context.Context, c cid.Cid) (int64, error) {
	info, err := s.Stat(ctx, c)
	return info.Size, err
}

// Stat is Size, and more about the file that holds the block.
func (s *Store) Stat(ctx context.Context, c cid.Cid) (BlockInfo, error) {
	id, err := s.namer.FromCID(c)
	if err != nil {
		return BlockInfo{}, ErrNotFound
	}
	path, info, err := s.stat(ctx, s.namer.Path(id))
	if err != nil {
		return BlockInfo{}, err
	}
	return BlockInfo{CID: c, Path: path, Info: info}, nil
}

// stat takes the block's own path and not its ID, so that a Has allocates nothing else.
// It calls the back end itself, because each further call level costs a Has about 1%.
func (s *Store) stat(ctx context.Context, own string) (found string, info backend.Info, err error) {
	found = own
	checkIfSuspect := func(err error) error {
		if err == nil && s.checker.Suspect(found, info.Size) {
			id, _ := s.namer.FromPath(found)
			info.Size, err = s.checker.Check(ctx, found, id.Hash)
		}
		return err
	}
	info, err = s.backend.Stat(ctx, own)
	err = s.findOther(ctx, own, checkIfSuspect(err), func(path string) (err error) {
		found = path
		info, err = s.backend.Stat(ctx, path)
		return checkIfSuspect(err)
	})
	return found, info, err
}

// Path is the relative path of a block's file, healthy or not, or where it would go.
func (s *Store) Path(ctx context.Context, c cid.Cid) (found string, err error) {
	id, err := s.namer.FromCID(c)
	if err != nil {
		return "", err
	}
	err = s.find(ctx, id, func(path string) error {
		found = path
		_, err := s.backend.Stat(ctx, path)
		return err
	})
	if errors.Is(err, ErrNotFound) {
		return s.names.newPath(id), nil
	}
	return found, err
}

// find calls use on a block's names, its own first, until one is neither absent nor corrupt.
func (s *Store) find(ctx context.Context, id layout.ID, use func(path string) error) error {
	own := s.namer.Path(id)
	return s.findOther(ctx, own, use(own), use)
}

// findOther is the rest of find, given the result for the block's own name. That first
// look needs no lock: a hit comes before the end of any delete, and a miss waits for it here.
func (s *Store) findOther(ctx context.Context, own string, ownErr error, use func(path string) error) error {
	if !block.Unusable(ownErr) {
		return ownErr
	}
	paths, release, err := s.names.others(ctx, own)
	if err != nil {
		return err
	}
	defer release()
	return block.Find(ownErr, paths, use)
}
