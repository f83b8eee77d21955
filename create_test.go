package flatfs_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/owner"
	"github.com/caslfs/flatfs/internal/testkit/s3test"
	"github.com/caslfs/flatfs/s3"
)

// rivalLayouts starts with the zero Layout, which takes any store.
var rivalLayouts = []flatfs.Layout{
	{},
	{Format: flatfs.FlatFS},
	{Format: flatfs.FlatFS, Shard: flatfs.NextToLast(3)},
	{Format: flatfs.CASL, Shard: flatfs.NextToLast(3)},
}

// emptyPlace opens a new back end on one place each time that it is called.
type emptyPlace func() backend.Backend

func onDiskAndS3(t *testing.T, test func(t *testing.T, newPlace func() emptyPlace)) {
	t.Run("disk", func(t *testing.T) {
		test(t, func() emptyPlace {
			dir := t.TempDir()
			return func() backend.Backend { return must(flatfs.OpenFolder(dir, flatfs.Options{})) }
		})
	})
	t.Run("s3", func(t *testing.T) {
		server := s3test.Start(t)
		test(t, func() emptyPlace {
			url := server.URL()
			return func() backend.Backend { return must(s3.Open(ctx, url, s3.Config{})) }
		})
	})
}

// stepped calls before ahead of each call that creating a store makes.
type stepped struct {
	backend.Backend
	before func() error
}

func (s stepped) Write(ctx context.Context, writes []backend.Write, when backend.Durability) error {
	if err := s.before(); err != nil {
		return err
	}
	return s.Backend.Write(ctx, writes, when)
}

func (s stepped) Remove(ctx context.Context, paths []string, when backend.Durability) error {
	if err := s.before(); err != nil {
		return err
	}
	return s.Backend.Remove(ctx, paths, when)
}

func (s stepped) Read(ctx context.Context, path string, limit int64) ([]byte, error) {
	if err := s.before(); err != nil {
		return nil, err
	}
	return s.Backend.Read(ctx, path, limit)
}

func (s stepped) List(ctx context.Context, opts backend.ListOptions) iter.Seq2[backend.Page, error] {
	if err := s.before(); err != nil {
		return func(yield func(backend.Page, error) bool) { yield(backend.Page{}, err) }
	}
	return s.Backend.List(ctx, opts)
}

// createAndPut returns the block that it put, or none if the store has another layout.
func createAndPut(b backend.Backend, layout flatfs.Layout) ([]block, error) {
	store, err := flatfs.NewStore(ctx, b, flatfs.Options{Create: true, Layout: layout})
	if errors.Is(err, flatfs.ErrWrongLayout) && layout.Format != "" {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	put := blockOf(fmt.Append(nil, "put as ", layout.Format, store.Layout()))
	if err := errors.Join(store.PutBlock(ctx, put.cid, put.data), store.Close()); err != nil {
		return nil, err
	}
	return []block{put}, nil
}

func wantOneStore(t *testing.T, place emptyPlace, blocks []block) {
	t.Helper()
	store, err := flatfs.NewStore(ctx, place(), flatfs.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	for _, b := range blocks {
		equal(t, "a creator's block is there", must(store.Has(ctx, b.cid)), true)
	}
	equal(t, "the owner", must(owner.Read(ctx, store.Backend())).Kind, owner.Casl)
}

func TestACreatorOvertakenOrKilledAtAnyStep(t *testing.T) {
	errKilled := errors.New("killed")
	onDiskAndS3(t, func(t *testing.T, newPlace func() emptyPlace) {
		for _, pair := range [][2]int{{1, 0}, {3, 2}} {
			first, second := rivalLayouts[pair[0]], rivalLayouts[pair[1]]
			for _, killed := range []bool{false, true} {
				for at, reached := 1, true; reached; at++ {
					place, step := newPlace(), 0
					var rivals []block
					own, err := createAndPut(stepped{place(), func() error {
						if step++; step == at {
							rivals = must(createAndPut(place(), second))
						}
						if killed && step >= at {
							return errKilled
						}
						return nil
					}}, first)
					if err != nil && !errors.Is(err, errKilled) {
						t.Fatalf("%v, overtaken at step %d by %v: %v", first, at, second, err)
					}
					wantOneStore(t, place, append(own, rivals...))
					reached = step >= at
				}
			}
		}
	})
}

func TestRacingCreators(t *testing.T) {
	onDiskAndS3(t, func(t *testing.T, newPlace func() emptyPlace) {
		for range 5 {
			place := newPlace()
			var creators sync.WaitGroup
			blocks, errs := make([][]block, len(rivalLayouts)), make([]error, len(rivalLayouts))
			for i, layout := range rivalLayouts {
				creators.Go(func() { blocks[i], errs[i] = createAndPut(place(), layout) })
			}
			creators.Wait()
			if err := errors.Join(errs...); err != nil {
				t.Fatal(err)
			}
			for _, put := range blocks {
				wantOneStore(t, place, put)
			}
		}
	})
}

func TestTheFlatFSAPIMakesNoStoreOfCaslsOwn(t *testing.T) {
	dir := t.TempDir()
	ownerOf := func(opts flatfs.Options) owner.Kind {
		store := must(flatfs.OpenStore(ctx, dir, opts))
		defer store.Close()
		return must(owner.Read(ctx, store.Backend())).Kind
	}
	equal(t, "the owner of a new store", ownerOf(flatfs.Options{Create: true}), owner.Casl)
	// As `rm -r store/*` does, this leaves the hidden record behind.
	for _, path := range must(filepath.Glob(filepath.Join(dir, "[^.]*"))) {
		equal(t, "removing "+path, os.Remove(path), nil)
	}
	equal(t, "Create", flatfs.Create(dir, flatfs.NextToLast(2)), nil)
	equal(t, "the owner after Create", ownerOf(flatfs.Options{Create: true}), owner.Unknown)
}
