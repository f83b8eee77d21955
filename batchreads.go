package flatfs

import (
	"context"
	"fmt"
	"io"

	"github.com/caslfs/flatfs/backend"
)

// look calls use with the batch's own value for a block. It returns false if
// the batch says nothing of the block, and ErrNotFound if it deletes it.
func (b *Batch) look(id blockID, use func(value) error) (decided bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.awaitStaging(0)
	switch op := b.ops[id.keyText()]; {
	case b.failure != nil:
		return true, b.failure
	case op == nil:
		return false, nil
	case op.deletes:
		return true, ErrNotFound
	default:
		return true, use(op.value)
	}
}

func (b *Batch) get(ctx context.Context, id blockID) (data []byte, err error) {
	decided, err := b.look(id, func(v value) error {
		if v.staged == nil {
			data = append([]byte{}, v.data...)
			return nil
		}
		if v.size() > backend.MaxRead {
			return ErrTooLarge
		}
		file, err := v.staged.Open()
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		data = make([]byte, v.size())
		if _, err := io.ReadFull(file, data); err != nil {
			return err
		}
		if d, ok := b.store.checkable(id); ok && !d.matches(data) {
			return fmt.Errorf("%w: the staged copy of %s does not match its hash", ErrCorrupt, id.cid())
		}
		return nil
	})
	if !decided {
		return b.store.get(ctx, id)
	} else if err != nil {
		return nil, err
	}
	return data, nil
}

// stat gives only the size of the batch's own values.
func (b *Batch) stat(ctx context.Context, id blockID, ownPath string) (found string, info backend.Info, err error) {
	decided, err := b.look(id, func(v value) error {
		info.Size = v.size()
		return nil
	})
	if !decided {
		return b.store.stat(ctx, id, ownPath)
	}
	return "", info, err
}
