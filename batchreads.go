package flatfs

import (
	"context"
	"fmt"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/layout"
)

// withOwnValue calls use with the batch's own value for a block. It returns false if
// the batch says nothing of the block, and ErrNotFound if it deletes it.
func (b *Batch) withOwnValue(id layout.ID, use func(block.Value) error) (decided bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.awaitStaging(0)
	switch op := b.ops[id.Key()]; {
	case b.failure != nil:
		return true, b.failure
	case op == nil:
		return false, nil
	case op.deletes:
		return true, ErrNotFound
	default:
		return true, use(op.Value)
	}
}

func (b *Batch) get(ctx context.Context, id layout.ID) (data []byte, err error) {
	decided, err := b.withOwnValue(id, func(v block.Value) error {
		data, err = v.Bytes()
		if err == nil && v.Staged != nil && !b.store.checker.Accepts(id.Hash, data) {
			return fmt.Errorf("%w: the staged copy of %s does not match its hash", ErrCorrupt, id.CID())
		}
		return err
	})
	if !decided {
		return b.store.get(ctx, id)
	} else if err != nil {
		return nil, err
	}
	return data, nil
}

// stat gives only the size of the batch's own values.
func (b *Batch) stat(ctx context.Context, own string) (found string, info backend.Info, err error) {
	id, _ := b.store.namer.FromPath(own)
	decided, err := b.withOwnValue(id, func(v block.Value) error {
		info.Size = v.Size()
		return nil
	})
	if !decided {
		return b.store.stat(ctx, own)
	}
	return "", info, err
}

// deleted stands for the size of a block that the batch deletes.
const deleted = -1

// sizes is the size of each of the batch's values, by key.
func (b *Batch) sizes() (map[string]int64, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	sizes := make(map[string]int64, len(b.ops))
	for key, op := range b.ops {
		if sizes[key] = op.Size(); op.deletes {
			sizes[key] = deleted
		}
	}
	return sizes, b.failure
}
