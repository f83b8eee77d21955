package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ipfs/boxo/blockservice"
	"github.com/ipfs/boxo/blockstore"
	"github.com/ipfs/boxo/ipld/merkledag"
	pin "github.com/ipfs/boxo/pinning/pinner"
	"github.com/ipfs/go-datastore"
	dssync "github.com/ipfs/go-datastore/sync"
	"github.com/ipfs/kubo/config"
	"github.com/ipfs/kubo/repo"
	"go.uber.org/fx/fxtest"
)

// flushSpy counts the flushes of /blocks, and can fail them.
type flushSpy struct {
	datastore.Batching
	flushes int
	failure error
}

func (s *flushSpy) Sync(_ context.Context, prefix datastore.Key) error {
	if prefix != blockstore.BlockPrefix {
		return nil
	}
	s.flushes++
	return s.failure
}

func TestNoPinWithoutAFlush(t *testing.T) {
	ctx := t.Context()
	spy := &flushSpy{Batching: dssync.MutexWrap(datastore.NewMapDatastore())}
	blocks := blockstore.NewBlockstore(spy)
	dag := merkledag.NewDAGService(blockservice.New(blocks, nil))
	pinner, err := newAtomicPinner(fxtest.NewLifecycle(t), &config.Config{}, blocks, dag, &repo.Mock{D: spy}, nil)
	must(t, err)
	first := merkledag.NodeWithData([]byte("first"))
	must(t, pinner.Pin(ctx, first, true, ""))

	for name, record := range map[string]func(*merkledag.ProtoNode) error{
		"recursive": func(node *merkledag.ProtoNode) error { return pinner.Pin(ctx, node, true, "name") },
		"direct":    func(node *merkledag.ProtoNode) error { return pinner.Pin(ctx, node, false, "") },
		"with mode": func(node *merkledag.ProtoNode) error { return pinner.PinWithMode(ctx, node.Cid(), pin.Recursive, "") },
		"update":    func(node *merkledag.ProtoNode) error { return pinner.Update(ctx, first.Cid(), node.Cid(), false) },
	} {
		node := merkledag.NodeWithData([]byte(name))
		must(t, dag.Add(ctx, node))

		spy.failure = errors.New("drive failed")
		err := record(node)
		if _, pinned, _ := pinner.IsPinned(ctx, node.Cid()); pinned || err == nil || !strings.Contains(err.Error(), "drive failed") {
			t.Errorf("%s: after a failed flush, pinned is %v and the error %v", name, pinned, err)
		}

		spy.failure, spy.flushes = nil, 0
		must(t, record(node))
		must(t, pinner.Flush(ctx))
		must(t, pinner.Unpin(ctx, node.Cid(), true))
		if spy.flushes != 1 {
			t.Errorf("%s: pinning and unpinning took %d flushes, want 1", name, spy.flushes)
		}
	}
}

// failingWrites lets a number of writes through and fails all later ones, which
// leaves on disk what a crash at that point would.
type failingWrites struct {
	datastore.Batching
	left int
}

func (f *failingWrites) write(do func() error) error {
	if f.left--; f.left < 0 {
		return errors.New("crashed")
	}
	return do()
}

func (f *failingWrites) Put(ctx context.Context, key datastore.Key, value []byte) error {
	return f.write(func() error { return f.Batching.Put(ctx, key, value) })
}

func (f *failingWrites) Delete(ctx context.Context, key datastore.Key) error {
	return f.write(func() error { return f.Batching.Delete(ctx, key) })
}

func (f *failingWrites) Batch(ctx context.Context) (datastore.Batch, error) {
	batch, err := f.Batching.Batch(ctx)
	return failingBatch{batch, f}, err
}

type failingBatch struct {
	datastore.Batch
	writes *failingWrites
}

func (b failingBatch) Commit(ctx context.Context) error {
	return b.writes.write(func() error { return b.Batch.Commit(ctx) })
}

func TestAPinCallThatFailsChangesNothing(t *testing.T) {
	ctx := t.Context()
	blocks := blockstore.NewBlockstore(dssync.MutexWrap(datastore.NewMapDatastore()))
	dag := merkledag.NewDAGService(blockservice.New(blocks, nil))
	whole, single, next := merkledag.NodeWithData([]byte("whole")), merkledag.NodeWithData([]byte("single")), merkledag.NodeWithData([]byte("next"))
	must(t, dag.Add(ctx, next))
	open := func(ds datastore.Batching) pin.Pinner {
		pinner, err := newAtomicPinner(fxtest.NewLifecycle(t), &config.Config{}, blocks, dag, &repo.Mock{D: ds}, nil)
		must(t, err)
		return pinner
	}
	describe := func(pinner pin.Pinner) (pins []string) {
		for _, stream := range []<-chan pin.StreamedPin{pinner.RecursiveKeys(ctx, true), pinner.DirectKeys(ctx, true)} {
			for found := range stream {
				must(t, found.Err)
				pins = append(pins, fmt.Sprint(found.Pin.Key, found.Pin.Mode, found.Pin.Name))
			}
		}
		return slices.Sorted(slices.Values(pins))
	}
	for name, call := range map[string]func(pin.Pinner) error{
		"rename":              func(p pin.Pinner) error { return p.Pin(ctx, whole, true, "new") },
		"rename a direct pin": func(p pin.Pinner) error { return p.Pin(ctx, single, false, "new") },
		"make recursive":      func(p pin.Pinner) error { return p.PinWithMode(ctx, single.Cid(), pin.Recursive, "") },
		"update":              func(p pin.Pinner) error { return p.Update(ctx, whole.Cid(), next.Cid(), true) },
		"unpin":               func(p pin.Pinner) error { return p.Unpin(ctx, whole.Cid(), true) },
	} {
		for writes, failure := 0, errors.New("not run"); failure != nil; writes++ {
			disk := dssync.MutexWrap(datastore.NewMapDatastore())
			setUp := open(disk)
			must(t, errors.Join(setUp.Pin(ctx, whole, true, "old"), setUp.Pin(ctx, single, false, "old")))
			before := describe(setUp)
			failure = call(open(&failingWrites{disk, writes}))
			if after := describe(open(disk)); slices.Equal(after, before) != (failure != nil) {
				t.Errorf("%s, cut after %d writes, said %v and turned %v into %v", name, writes, failure, before, after)
			}
		}
	}
}
