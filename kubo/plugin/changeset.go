package plugin

import (
	"context"

	"github.com/ipfs/go-datastore"
)

// changeSet is writes to the repo's own datastore, by key.
type changeSet map[datastore.Key]change

type change struct {
	value   []byte
	deletes bool
}

func (s changeSet) addsAny() bool {
	for _, c := range s {
		if !c.deletes {
			return true
		}
	}
	return false
}

// commit makes the changes in one batch, which LevelDB and Pebble apply whole or not at all.
func (s changeSet) commit(ctx context.Context, ds datastore.Batching) error {
	batch, err := ds.Batch(ctx)
	if err != nil {
		return err
	}
	for key, c := range s {
		if c.deletes {
			err = batch.Delete(ctx, key)
		} else {
			err = batch.Put(ctx, key, c.value)
		}
		if err != nil {
			return err
		}
	}
	return batch.Commit(ctx)
}
