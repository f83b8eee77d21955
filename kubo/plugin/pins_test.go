package plugin

import (
	"context"
	"errors"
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
	pinner, err := durablePinner(fxtest.NewLifecycle(t), &config.Config{}, blocks, dag, &repo.Mock{D: spy}, nil)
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
