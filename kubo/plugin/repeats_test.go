package plugin

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	boxo "github.com/ipfs/boxo/blockstore"
	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-datastore"
)

func TestOnlyACommandsOwnRepeatedPutIsSkipped(t *testing.T) {
	inner := boxo.NewBlockstore(datastore.NewMapDatastore())
	store, block := &skippingRepeats{inner, new(atomic.Uint64)}, blocks.NewBlock([]byte("a block"))
	command := func() context.Context { return context.WithValue(t.Context(), commandPutsKey{}, new(commandPuts)) }
	same := func(first context.Context) context.Context { return first }
	for name, test := range map[string]struct {
		deleter boxo.Blockstore
		second  func(first context.Context) context.Context
		stored  bool
	}{
		"the same command": {inner, same, false},
		"after a delete":   {store, same, true},
		"another command":  {inner, func(context.Context) context.Context { return command() }, true},
		"no command":       {inner, func(context.Context) context.Context { return t.Context() }, true},
	} {
		first := command()
		err := errors.Join(
			store.PutMany(first, []blocks.Block{block}),
			test.deleter.DeleteBlock(t.Context(), block.Cid()), // so that it shows whether the next put is made
			store.Put(test.second(first), block),
		)
		if has, _ := inner.Has(t.Context(), block.Cid()); err != nil || has != test.stored {
			t.Errorf("%s: the block is there: %v, %v", name, has, err)
		}
	}
}
