package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"syscall"
	"time"

	boxo "github.com/ipfs/boxo/blockstore"
	"github.com/ipfs/go-cid"
	cmds "github.com/ipfs/go-ipfs-cmds"
	ipld "github.com/ipfs/go-ipld-format"
	"github.com/ipfs/kubo/core"
	"github.com/ipfs/kubo/core/commands"
	"github.com/ipfs/kubo/core/commands/cmdenv"
	"golang.org/x/sync/errgroup"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/lost"
)

const verifyHelp = `
'ipfs repo verify' hashes every block. Without flags it changes nothing.

--heal fetches each corrupt block from peers and writes it over the damaged
copy. It needs an online daemon. A block that no peer has stays as it is.

--drop deletes the corrupt blocks, and lists them in .quarantine/LOST in the
block store. Garbage collection keeps what may lie below them until they are
restored, or given up with 'casl repair --drop'.

A block that cannot be read for another reason than damage is reported, and is
never deleted. The exit status is 0 only if every block was listed and checked,
and every corrupt one was healed or dropped.
`

// replaceVerify takes the place of `repo verify`, with the same flags and output.
// Kubo's own takes a listing that fails for one that has ended, and any failed
// read for damage. It deletes a block before it knows that a peer has it.
func replaceVerify(stock cmds.Function) cmds.Function {
	return func(req *cmds.Request, res cmds.ResponseEmitter, env cmds.Environment) (err error) {
		v := &verification{res: res}
		if v.node, err = cmdenv.GetNode(env); err != nil {
			return err
		}
		if v.store = storeOf(v.node.Repo); v.store == nil {
			return stock(req, res, env)
		}
		v.blocks = boxo.NewBlockstore(v.node.Repo.Datastore())
		v.drop, _ = req.Options["drop"].(bool)
		v.heal, _ = req.Options["heal"].(bool)
		timeout, _ := req.Options["heal-timeout"].(string)
		if v.healTimeout, err = time.ParseDuration(timeout); err != nil || v.healTimeout < 0 {
			return fmt.Errorf("invalid heal-timeout %q: want a length of time such as 30s, or 0 for no limit", timeout)
		}
		if v.heal && !v.node.IsOnline {
			return commands.ErrNotOnline
		}
		return v.run(req.Context)
	}
}

type verification struct {
	node        *core.IpfsNode
	store       *flatfs.Store
	blocks      boxo.Blockstore
	drop, heal  bool
	healTimeout time.Duration

	mu     sync.Mutex // guards the rest
	res    cmds.ResponseEmitter
	counts struct{ checked, unreadable, corrupt, removed, notRemoved, healed, notHealed int }
	toDrop []damagedBlock
}

type damagedBlock struct {
	lost.Block
	damage error
}

func (v *verification) run(ctx context.Context) error {
	group, running := errgroup.WithContext(ctx)
	keys, whyShort, err := v.blocks.(boxo.AllKeysChanWithErrer).AllKeysChanWithErr(running)
	if err != nil {
		return err
	}
	for range 2 * runtime.NumCPU() {
		group.Go(func() error {
			for c := range keys {
				if err := v.verify(running, c); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return err
	}
	if err := v.dropAll(ctx); err != nil {
		return err
	}
	return v.conclude(whyShort())
}

// check returns nil for a block that is healthy, gone, or of a hash function that cannot be computed.
func (v *verification) check(ctx context.Context, c cid.Cid) error {
	block, err := v.blocks.Get(ctx, c)
	switch {
	case ipld.IsNotFound(err):
		return nil
	case errors.Is(err, flatfs.ErrTooLarge):
		blob, err := v.store.Open(ctx, c)
		if err != nil {
			return err
		}
		return blob.Close()
	case err != nil:
		return err
	}
	// The store may have its checks off, under a wrapper that encrypts.
	if sum, err := c.Prefix().Sum(block.RawData()); err == nil && !sum.Equals(c) {
		return boxo.ErrHashMismatch
	}
	return nil
}

func (v *verification) verify(ctx context.Context, c cid.Cid) error {
	switch err := v.check(ctx, c); {
	case ctx.Err() != nil:
		return ctx.Err()
	case err == nil:
	case !isDamage(err) && (!v.heal || !errors.Is(err, syscall.EIO)): // writing over a bad sector loses nothing
		v.say(fmt.Sprintf("block %s could not be read (%v)", c, err), &v.counts.unreadable)
	case v.heal:
		if failure := v.fetch(ctx, c); failure != nil {
			v.sayCorrupt(c, err, fmt.Sprintf(", failed to heal (%v)", failure), &v.counts.notHealed)
		} else {
			v.sayCorrupt(c, err, ", removed, healed", &v.counts.removed, &v.counts.healed)
		}
	case v.drop:
		block := damagedBlock{lost.Block{CID: c, LeafSize: leafSizeOf(ctx, v.store, c)}, err}
		v.mu.Lock()
		v.toDrop = append(v.toDrop, block)
		v.mu.Unlock()
	default:
		v.sayCorrupt(c, err, "")
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.counts.checked++
	return v.res.Emit(&commands.VerifyProgress{Progress: v.counts.checked})
}

func (v *verification) fetch(ctx context.Context, c cid.Cid) error {
	if v.healTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, v.healTimeout)
		defer cancel()
	}
	block, err := v.node.Exchange.GetBlock(ctx, c)
	if err != nil {
		return err
	}
	if err := boxo.NewBlockstore(v.node.Repo.Datastore(), boxo.WriteThrough(true)).Put(ctx, block); err != nil {
		return err
	}
	return v.node.Exchange.NotifyNewBlocks(ctx, block)
}

// dropAll lists the blocks as lost before it deletes any. The GC lock keeps out
// the commands that could heal one meanwhile.
func (v *verification) dropAll(ctx context.Context) error {
	if len(v.toDrop) == 0 {
		return nil
	}
	defer v.node.Blockstore.GCLock(ctx).Unlock(ctx)
	history := historyOf(v.node.Repo)
	err := history.editLost(func(list lost.List) {
		for _, block := range v.toDrop {
			list.Set(block.Block)
		}
	})
	if err == nil {
		err = history.save()
	}
	if err != nil {
		return fmt.Errorf("%d blocks are corrupt, and none was removed, as that could not be recorded: %w", len(v.toDrop), err)
	}
	for _, block := range v.toDrop {
		err := v.check(ctx, block.CID)
		if err == nil {
			v.sayCorrupt(block.CID, block.damage, ", healed", &v.counts.healed)
			continue
		} else if isDamage(err) {
			err = v.blocks.DeleteBlock(ctx, block.CID)
			history.deletes.Add(1)
		}
		if err != nil {
			v.sayCorrupt(block.CID, block.damage, fmt.Sprintf(", failed to remove (%v)", err), &v.counts.notRemoved)
		} else {
			v.sayCorrupt(block.CID, block.damage, ", removed", &v.counts.removed)
		}
	}
	return ctx.Err()
}

func (v *verification) sayCorrupt(c cid.Cid, damage error, outcome string, counts ...*int) {
	v.say(fmt.Sprintf("block %s was corrupt (%v)%s", c, damage, outcome), append(counts, &v.counts.corrupt)...)
}

func (v *verification) say(message string, counts ...*int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, count := range counts {
		*count++
	}
	_ = v.res.Emit(&commands.VerifyProgress{Msg: message}) // the next result fails too
}

func (v *verification) conclude(listingErr error) error {
	n, found := v.counts, ""
	for _, part := range []struct {
		count int
		what  string
	}{
		{n.corrupt, "blocks corrupt"}, {n.removed, "removed"}, {n.notRemoved, "failed to remove"},
		{n.healed, "healed"}, {n.notHealed, "failed to heal"}, {n.unreadable, "blocks could not be read"},
	} {
		if part.count > 0 {
			found += fmt.Sprintf(", %d %s", part.count, part.what)
		}
	}
	switch {
	case listingErr != nil:
		return fmt.Errorf("verify incomplete%s, and not every block could be listed: %w", found, listingErr)
	case n.unreadable > 0:
		return errors.New("verify incomplete" + found)
	case n.notRemoved+n.notHealed > 0 || n.corrupt > 0 && !v.drop && !v.heal:
		return errors.New("verify complete" + found)
	}
	return v.res.Emit(&commands.VerifyProgress{Msg: "verify complete" + cmp.Or(found, ", all blocks validated.")})
}
