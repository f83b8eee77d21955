package flatfs_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/ipfs/go-datastore/query"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk/sys"
)

func (r rig) wantUnreachable(shard string, results map[string]error) {
	r.Helper()
	for call, err := range results {
		if !errors.Is(err, backend.ErrUnreachable) || errors.Is(err, flatfs.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			r.Errorf("%s gave %v", call, err)
		} else {
			fails(r, err, nil, shard)
		}
	}
}

func TestUnreachableShardIsAnErrorForEveryCall(t *testing.T) {
	targets := map[string]func(r rig, shard string) string{
		"nothing": func(r rig, _ string) string { return filepath.Join(r.TempDir(), "unmounted") },
		"itself":  func(_ rig, shard string) string { return shard },
		"a file":  func(r rig, _ string) string { r.write(".file", nil); return r.path(".file") },
	}
	everywhere(t, func(r rig) {
		for name, target := range targets {
			r.sub("a link to "+name, func(r rig) {
				s, b, other := r.open(), newBlock(0, 10), newBlock(1, 10)
				r.put(s, b, other)
				r.ok(s.Close())
				r.ok(os.Remove(r.path(backend.UsageFile)))
				s = r.open()
				shard, aside := filepath.Dir(r.path(r.name(b))), filepath.Join(r.TempDir(), "shard")
				r.ok(os.Rename(shard, aside))
				r.ok(os.Symlink(target(r, shard), shard))

				batch, d := s.NewBatch(), s.Datastore()
				r.ok(batch.PutBlock(ctx, b.cid, b.data))
				r.wantUnreachable(shard, map[string]error{
					"Get":         errorOf(s.Get(ctx, b.cid)),
					"Has":         errorOf(s.Has(ctx, b.cid)),
					"Stat":        errorOf(s.Stat(ctx, b.cid)),
					"Open":        errorOf(s.Open(ctx, b.cid)),
					"Get by key":  errorOf(d.Get(ctx, b.key())),
					"Has by key":  errorOf(d.Has(ctx, b.key())),
					"GetSize":     errorOf(d.GetSize(ctx, b.key())),
					"Delete":      s.Delete(ctx, b.cid),
					"Put":         s.PutBlock(ctx, b.cid, b.data),
					"Put by key":  d.Put(ctx, b.key(), b.data),
					"stream":      s.PutBlockReader(ctx, b.cid, bytes.NewReader(b.data)),
					"Commit":      batch.Commit(ctx),
					"Query":       errorOf(entries(d, query.Query{KeysOnly: true})),
					"All":         errorOf(collect(s.All(ctx))),
					"Files":       errorOf(collect(s.Files(ctx))),
					"Blocks":      errorOf(collect(s.Blocks(ctx))),
					"Check":       s.Check(ctx),
					"Scrub":       s.Scrub(ctx),
					"Usage":       errorOf(s.Usage(ctx)),
					"Usage again": errorOf(s.Usage(ctx)),
				})
				r.holds(s, other)
				r.put(s, other)
				r.ok(s.Sync(ctx))

				r.ok(errors.Join(os.Remove(shard), os.Symlink(aside, shard)))
				r.holds(s, b)
				r.lists(s, b, other)
				r.ok(s.Scrub(ctx))
			})
		}
	})
}

// vanishing calls leave when a shard is about to be read, or else when its entries have been.
type vanishing struct {
	sys.FS
	late  bool
	leave func()
}

func (v vanishing) ReadDir(name string, visit func([]sys.Entry) error) error {
	if name[0] == '.' {
		return v.FS.ReadDir(name, visit)
	}
	if !v.late {
		v.leave()
	}
	return v.FS.ReadDir(name, func(entries []sys.Entry) error {
		if v.late {
			v.leave()
		}
		return visit(entries)
	})
}

func TestShardThatVanishesDuringAListingIsAnError(t *testing.T) {
	everywhere(t, func(r rig) {
		for name, late := range map[string]bool{"before it is read": false, "before its files are looked at": true} {
			r.sub(name, func(r rig) {
				s, b := r.open(), newBlock(0, 10)
				r.put(s, b)
				r.ok(s.Close())
				shard, open := filepath.Dir(r.path(r.name(b))), r.system
				r.system = func(root string) (sys.FS, error) {
					inner, err := open(root)
					return vanishing{inner, late, func() { _ = os.Rename(shard, r.path(".aside")) }}, err
				}
				r.wantUnreachable(shard, map[string]error{"Files": errorOf(collect(r.open().Files(ctx)))})
			})
		}
	})
}

func TestSyncFailsForAShardThatWentAway(t *testing.T) {
	everywhere(t, func(r rig) {
		b, drive := newBlock(0, 10), filepath.Join(r.TempDir(), "drive")
		s, shard := r.open(), filepath.Dir(r.path(r.name(b)))
		r.ok(errors.Join(os.Mkdir(drive, 0o700), os.Symlink(drive, shard)))
		r.put(s, b)
		r.ok(os.Rename(drive, drive+".away"))
		r.wantUnreachable(shard, map[string]error{"Sync": s.Sync(ctx)})
	})
}

func TestDanglingLinkThatCannotBeAShardIsIgnored(t *testing.T) {
	everywhere(t, func(r rig) {
		s, b := r.open(), newBlock(0, 10)
		r.put(s, b)
		for _, name := range []string{"backup", "x~", map[bool]string{true: "AB", false: "ab"}[r.isCASL()]} {
			r.ok(os.Symlink("nowhere", r.path(name)))
		}
		r.lists(r.open(), b)
		r.ok(s.Scrub(ctx))
	})
}
