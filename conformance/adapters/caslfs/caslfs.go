// Package caslfs is the conformance adapter over this module's own store.
package caslfs

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/conformance"
	"github.com/caslfs/flatfs/vectors"
)

type (
	request  = conformance.Request
	response = conformance.Response
)

var (
	errShard    = errors.New("invalid shard function")
	errNoLayout = errors.New("no file looks like a block")
)

var classes = []struct {
	err   error
	class vectors.ErrorClass
}{
	{errors.ErrUnsupported, conformance.Unsupported},
	{errShard, vectors.InvalidShard},
	{errNoLayout, vectors.NoLayout},
	{flatfs.ErrInvalidCID, vectors.InvalidCID},
	{flatfs.ErrInvalidKey, vectors.NameTooLong}, // the only reason that a valid CID has no name
	{flatfs.ErrBadMarker, vectors.BadMarker},
	{flatfs.ErrMixedLayouts, vectors.MixedLayouts},
	{flatfs.ErrConverting, vectors.Converting},
}

// Answer is a [conformance.Handler].
func Answer(ctx context.Context, r conformance.Request) conformance.Response {
	result, err := answer(ctx, r)
	if err == nil {
		return result
	}
	for _, known := range classes {
		if errors.Is(err, known.err) {
			return conformance.Refuse(known.class, err)
		}
	}
	return conformance.Refuse(conformance.Failed, err)
}

func answer(ctx context.Context, r request) (response, error) {
	switch r.Op {
	case conformance.OpHello:
		return response{Name: "caslfs", Profiles: conformance.Profiles()}, nil
	case conformance.OpPath:
		path, err := pathOf(r)
		return response{Path: path}, err
	case conformance.OpShard:
		shard, err := parseShard(r.Shard)
		if err != nil {
			return response{}, err
		}
		return response{Folder: shard.Func()(orEmpty(r.Name))}, nil
	case conformance.OpSharding:
		layout, err := flatfs.ParseMarker(flatfs.ShardingFile, []byte(orEmpty(r.Text)))
		return response{Shard: describe(layout).Shard}, err
	case conformance.OpDetect:
		return detect(ctx, r.Dir)
	case conformance.OpWrite:
		return withStore(ctx, r, flatfs.Options{Create: true}, write)
	case conformance.OpRead:
		return withStore(ctx, r, flatfs.Options{ReadOnly: true}, read)
	case conformance.OpList:
		return withStore(ctx, r, flatfs.Options{ReadOnly: true}, list)
	}
	return response{}, fmt.Errorf("%w %.40q", errors.ErrUnsupported, r.Op)
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

func parseShard(text string) (*flatfs.ShardIdV1, error) {
	shard, err := flatfs.ParseShard(text)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errShard, err)
	}
	return shard, nil
}

func layoutOf(l vectors.Layout) (flatfs.Layout, error) {
	shard, err := parseShard(l.Shard)
	return flatfs.Layout{Format: flatfs.Format(l.Format), Shard: shard, Extension: l.Extension}, err
}

func describe(l flatfs.Layout) vectors.Layout {
	described := vectors.Layout{Format: string(l.Format), Extension: l.Extension}
	if l.Shard != nil {
		described.Shard = l.Shard.Short()
	}
	return described
}

func pathOf(r request) (string, error) {
	layout, err := layoutOf(r.Layout)
	if err != nil {
		return "", err
	}
	if r.Bytes == "" {
		return layout.PathOfString(orEmpty(r.CID))
	}
	binary, err := hex.DecodeString(r.Bytes)
	if err != nil {
		return "", err
	}
	c, err := cid.Cast(binary)
	if err != nil {
		return "", fmt.Errorf("%w: %w", flatfs.ErrInvalidCID, err)
	}
	return layout.Path(c)
}

var errNoDir = errors.New(`the request has no "dir"`)

func detect(ctx context.Context, dir string) (response, error) {
	if dir == "" {
		return response{}, errNoDir
	}
	root, err := flatfs.OpenFolder(dir, flatfs.Options{ReadOnly: true})
	if err != nil {
		return response{}, err
	}
	found, err := flatfs.Detect(ctx, root)
	if err == nil && found.Layout.Format == "" {
		err = errNoLayout
	}
	return response{Layout: describe(found.Layout)}, errors.Join(err, root.Close())
}

type storeOp func(context.Context, *flatfs.Store, request) (response, error)

func withStore(ctx context.Context, r request, opts flatfs.Options, op storeOp) (_ response, err error) {
	if r.Dir == "" {
		return response{}, errNoDir
	}
	if opts.Layout, err = layoutOf(r.Layout); err != nil {
		return response{}, err
	}
	store, err := flatfs.OpenStore(ctx, r.Dir, opts)
	if err != nil {
		return response{}, err
	}
	result, err := op(ctx, store, r)
	return result, errors.Join(err, store.Close())
}

func write(ctx context.Context, store *flatfs.Store, r request) (response, error) {
	for _, block := range r.Blocks {
		c, err := flatfs.DecodeCID(block.CID)
		if err == nil {
			err = store.PutBlock(ctx, c, block.Data)
		}
		if err != nil {
			return response{}, err
		}
	}
	return response{}, nil
}

func read(ctx context.Context, store *flatfs.Store, r request) (response, error) {
	found := make([][]byte, len(r.CIDs))
	for i, text := range r.CIDs {
		c, err := flatfs.DecodeCID(text)
		if err != nil {
			return response{}, err
		}
		if data, err := store.Get(ctx, c); err == nil {
			found[i] = append([]byte{}, data...)
		} else if !errors.Is(err, flatfs.ErrNotFound) {
			return response{}, err
		}
	}
	return response{Data: found}, nil
}

func list(ctx context.Context, store *flatfs.Store, _ request) (response, error) {
	cids := []string{}
	for c, err := range store.All(ctx) {
		if err != nil {
			return response{}, err
		}
		cids = append(cids, c.String())
	}
	return response{CIDs: cids}, nil
}
