package flatfs_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/caslfs/flatfs"
)

// access is a write of a value to one key, or a read of it. "" is absence.
type access struct {
	writes bool
	value  string
}

var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, _ any) (bool, any) {
		a := input.(access)
		return a.writes || a.value == state, a.value
	},
}

// It covers a put that comes while a delete of the key is finishing.
func TestOperationsOnAKeyAreLinearizable(t *testing.T) {
	everywhere(t, func(r rig) {
		r.sub("plain", func(r rig) { r.checkHistory(flatfs.Options{}, someCodecs) })
		r.sub("synced", func(r rig) { r.checkHistory(flatfs.Options{Sync: true}, someCodecs) })
		r.sub("changing values", func(r rig) { r.checkHistory(flatfs.Options{SkipVerify: true}, someCodecs[:1]) })
		r.hook(func(string, string) error { runtime.Gosched(); return nil }).
			sub("name by name", func(r rig) { r.checkHistory(flatfs.Options{}, someCodecs) })
	})
}

func (r rig) checkHistory(opts flatfs.Options, codecs []uint64) {
	const clients = 4
	var (
		s       = r.openWith(opts)
		clock   atomic.Int64
		group   sync.WaitGroup
		steps   = map[bool]int{false: 80, true: 15}[opts.Sync]
		history = make([]porcupine.Operation, clients*steps)
	)
	for client := range clients {
		group.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(client)))
			for step := range steps {
				b := newBlock(0, 10).as(codecs[random.IntN(len(codecs))])
				if opts.SkipVerify {
					b.data = fmt.Append(nil, client, step)
				}
				a, batch, began := access{true, string(b.data)}, s.NewBatch(), clock.Add(1)
				var err error
				switch random.IntN(8) {
				case 0:
					err = s.PutBlock(ctx, b.cid, b.data)
				case 1:
					err = s.Datastore().Put(ctx, b.key(), b.data)
				case 2:
					err = errors.Join(batch.PutBlock(ctx, b.cid, b.data), batch.PutBlock(ctx, b.as(codecs[0]).cid, b.data), batch.Commit(ctx))
				case 3:
					a.value, err = "", s.Delete(ctx, b.cid)
				case 4:
					a.value, err = "", errors.Join(batch.Delete(ctx, b.cid), batch.Commit(ctx))
				default:
					b.data, err = s.Get(ctx, b.cid)
					a = access{false, string(b.data)}
				}
				if err != nil && (a.writes || !errors.Is(err, flatfs.ErrNotFound)) {
					r.Error(err)
				}
				history[client*steps+step] = porcupine.Operation{ClientId: client, Input: a, Call: began, Return: clock.Add(1)}
			}
		})
	}
	group.Wait()
	equal(r, "linearizable", porcupine.CheckOperations(register, history), true)
}
