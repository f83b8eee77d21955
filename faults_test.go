package flatfs_test

// One test for each way in which go-ds-flatfs is known to fail. Those that need
// a power cut, a kill or a failing system call are in internal/disk.

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/caslfs/flatfs"
)

// Garbage collectors take "not found", or an empty node, to have no children.
func TestEmptiedBlockIsNeitherServedNorAbsent(t *testing.T) {
	everywhere(t, func(r rig) {
		s, b := r.open(), newBlock(0, 10).as(cid.DagProtobuf)
		r.write(r.name(b), nil)
		equal(r, "Has before any read", must(s.Has(ctx, b.cid)), false)
		r.refuses(s, b)
	})
}

func TestBitFlipAfterAGoodRead(t *testing.T) {
	everywhere(t, func(r rig) {
		s, b := r.open(), newBlock(0, 256<<10)
		r.put(s, b)
		r.holds(s, b)
		r.flip(b)
		fails(r, errorOf(s.Get(ctx, b.cid)), flatfs.ErrCorrupt, r.path(r.name(b)))
		r.refuses(s, b)
		r.lists(s, b)
		r.put(s, b)
		r.holds(s, b)
	})
}

func TestARefusedPutDoesNotHideLaterDamage(t *testing.T) {
	everywhere(t, func(r rig) {
		s, b := r.open(), newBlock(0, 64<<10)
		r.put(s, b)
		for _, write := range writers {
			fails(r, write(s, block{b.cid, newBlock(1, 64<<10).data}), flatfs.ErrMismatch)
		}
		r.flip(b)
		r.refuses(s, b)
	})
}

func TestMismatchedValueIsRefused(t *testing.T) {
	everywhere(t, func(r rig) {
		s, b := r.open(), newBlock(0, 10)
		r.put(s, b)
		for _, write := range writers {
			fails(r, write(s, block{b.cid, largeBlock.data}), flatfs.ErrMismatch)
		}
		r.hasFiles(b)
		sameSet(r, "staged files", r.stagedFiles())
	})
}

func TestCallerReusesItsBuffer(t *testing.T) {
	blocks := append(newBlocks(100, 20<<10), newBlock(0, 600<<10))
	everywhere(t, func(r rig) {
		batch, buffer := r.open().NewBatch(), make([]byte, mebibyte)
		for _, b := range blocks {
			r.put(batch, block{b.cid, append(buffer[:0], b.data...)})
		}
		clear(buffer)
		r.ok(batch.Commit(ctx))
		r.hasFiles(blocks...)
	})
}

func TestLastCallInABatchWins(t *testing.T) {
	everywhere(t, func(r rig) {
		s, kept, gone := r.openWith(flatfs.Options{SkipVerify: true}), newBlock(0, 10), newBlock(1, 10)
		batch := s.NewBatch()
		r.put(batch, block{kept.cid, []byte("earlier")}, gone)
		r.ok(errors.Join(batch.Delete(ctx, kept.cid), batch.Delete(ctx, gone.cid)))
		r.put(batch, kept)
		r.ok(batch.Commit(ctx))
		r.hasFiles(kept)
	})
}

func TestCloseDuringACommitWithDeletes(t *testing.T) {
	everywhere(t, func(r rig) {
		s, blocks := r.open(), newBlocks(100, 10)
		r.put(s, blocks...)
		batch := s.NewBatch()
		for _, b := range blocks {
			r.ok(batch.Delete(ctx, b.cid))
		}
		var group sync.WaitGroup
		var err error
		group.Go(func() { err = batch.Commit(ctx) })
		eventually(r, "the commit is under way", func() bool {
			return slices.ContainsFunc(blocks, func(b block) bool { return !must(s.Has(ctx, b.cid)) })
		})
		r.ok(s.Close())
		if group.Wait(); err == nil {
			r.hasFiles()
		} else {
			fails(r, err, flatfs.ErrClosed)
		}
	})
}

func TestSecondOpenerLeavesBatchesAlone(t *testing.T) {
	everywhere(t, func(r rig) {
		batch, staged, other := r.openWith(flatfs.Options{Sync: true}).NewBatch(), newBlock(0, 100<<10), newBlock(1, 10)
		r.put(batch, staged)
		second := r.open()
		r.put(second, other)
		r.ok(errors.Join(second.Scrub(ctx), second.Close(), batch.Commit(ctx)))
		r.hasFiles(staged, other)
		fails(r, errorOf(r.try(flatfs.Options{Exclusive: true})), flatfs.ErrBusy)
	})
}

func TestBadUsageFileLeavesBlocksWorking(t *testing.T) {
	everywhere(t, func(r rig) {
		r.ok(r.open().Close())
		for i, spoil := range []func(){
			func() {},
			func() { r.write("diskUsage.cache", []byte(`{"diskUsage":999999,"accuracy":"initial-exact"}`)) },
			func() { r.write("diskUsage.cache/folder", nil) },
		} {
			r.ok(os.RemoveAll(r.path("diskUsage.cache")))
			spoil()
			s, b := r.open(), newBlock(i, 1000)
			r.put(s, b)
			r.holds(s, b)
			eventually(r, "the usage is right", func() bool { return must(s.Usage(ctx)).Bytes/1000 == int64(i+1) })
			r.ok(s.Close())
		}
	})
}

func TestVolumeWithOnlyLostAndFound(t *testing.T) {
	everywhere(t, func(r rig) {
		r.ok(os.Mkdir(r.path("lost+found"), 0o700))
		equal(r, "created", r.open().Created(), true)
	})
}

func TestSymlinkedShardIsListed(t *testing.T) {
	everywhere(t, func(r rig) {
		s, b := r.open(), newBlock(0, 10)
		r.ok(os.Symlink(r.TempDir(), r.path(r.name(b)[:2])))
		r.put(s, b)
		r.holds(s, b)
		r.lists(s, b)
	})
}

func TestStraysAndDanglingLinksAreNeverListed(t *testing.T) {
	everywhere(t, func(r rig) {
		s, b, other := r.open(), newBlock(0, 10), newBlock(1, 10)
		r.put(s, b)
		shardDir, file, _ := strings.Cut(r.name(b), "/")
		misplaced := r.name(other)[3:]
		for _, name := range []string{misplaced, shardDir + "/" + misplaced, shardDir + "/notes.txt", shardDir + "/" + file + "~", r.name(other) + "/inner"} {
			r.write(name, other.data)
		}
		r.ok(errors.Join(os.Symlink("nowhere", r.path("777")), os.Symlink("nowhere", r.path(shardDir+"/link"))))
		r.lists(r.open(), b)
		r.lacks(s, other)
	})
}

func TestMarkerSavedByAnEditor(t *testing.T) {
	everywhere(t, func(r rig) {
		name, content, _ := r.layout.Marker()
		line := strings.TrimSpace(string(content))
		for _, text := range []string{line, line + "\r\n", "\ufeff" + line + "\r\n", "\n " + line + " \n\n"} {
			r.write(name, []byte(text))
			equal(r, text, must(r.try(flatfs.Options{})).Layout().Equal(r.layout), true)
		}
	})
}

func TestAbsurdShardLengthIsRefused(t *testing.T) {
	everywhere(t, func(r rig) {
		name, content, _ := r.layout.Marker()
		for text, length := range map[string]int{"-1": -1, "0": 0, "1000000000": 1e9} {
			r.write(name, []byte(strings.Replace(string(content), "last/2", "last/"+text, 1)))
			fails(r, errorOf(r.try(flatfs.Options{})), flatfs.ErrBadMarker, "from 1 to 255")
			r.changesNothing(func() { fails(r, flatfs.Create(r.path("new"), flatfs.Prefix(length)), nil, "from 1 to 255") })
		}
	})
}

func TestDirectoryWithoutShardingIsUntouched(t *testing.T) {
	inFormat(t, flatfs.FlatFS, func(r rig) {
		r.plant(newBlocks(3, 10)...)
		r.write(".temp/precious", nil)
		r.changesNothing(func() {
			fails(r, errorOf(r.try(flatfs.Options{})), flatfs.ErrShardingFileMissing, "casl repair")
			fails(r, errorOf(r.try(flatfs.Options{Create: true})), flatfs.ErrShardingFileMissing, "casl repair")
		})
	})
}

func TestInvalidKeyFailsAloneAndAtOnce(t *testing.T) {
	everywhere(t, func(r rig) {
		s, b := r.open(), newBlock(0, 10)
		batch := keyBatch(s)
		r.ok(batch.Put(ctx, b.key(), b.data))
		for _, text := range []string{"/", "/lower", "/A/B", "/A.B", "/É", "/" + strings.Repeat("A", 251)} {
			key := datastore.RawKey(text)
			fails(r, s.Datastore().Put(ctx, key, nil), flatfs.ErrInvalidKey)
			fails(r, batch.Put(ctx, key, nil), flatfs.ErrInvalidKey)
			r.lacksKey(s.Datastore(), key)
			r.ok(errors.Join(s.Datastore().Delete(ctx, key), batch.Delete(ctx, key)))
		}
		overlong := unverifiable(privateCodec, 200, "")
		fails(r, s.PutBlock(ctx, overlong.cid, nil), flatfs.ErrInvalidKey)
		r.lacks(s, overlong, block{})
		r.ok(batch.Commit(ctx))
		r.hasFiles(b)
	})
}

func TestCancelledQueryStopsAndLeaksNothing(t *testing.T) {
	alone(t, func(r rig) {
		s := r.open()
		r.plant(newBlocks(100, 10)...)
		r.leaksNothing(func() {
			for range 10 {
				ctx, cancel := context.WithCancel(ctx)
				results := must(s.Datastore().Query(ctx, query.Query{KeysOnly: true}))
				results.NextSync()
				cancel()
				rest, err := results.Rest()
				fails(r, err, context.Canceled)
				equal(r, "keys after cancelling", len(rest), 0)
			}
		})
	}, bothFormats...)
}

func TestBatchQueryAppliesOffsetAndLimitOnce(t *testing.T) {
	everywhere(t, func(r rig) {
		s := r.open()
		r.put(s, newBlocks(10, 10)...)
		equal(r, "results", len(must(entries(keyBatch(s), query.Query{Offset: 4, Limit: 5}))), 5)
	})
}

func TestEveryPutGivesOneMode(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	everywhere(t, func(r rig) {
		r.ok(os.WriteFile(r.path(".probe"), nil, 0o666))
		allowed := must(os.Stat(r.path(".probe"))).Mode()
		for option, want := range map[fs.FileMode]fs.FileMode{0: 0o660, 0o644: 0o644} {
			s := r.openWith(flatfs.Options{FileMode: option})
			for name, write := range writers {
				b := newBlock(int(option), len(name)<<16)
				r.ok(write(s, b))
				equal(r, name, must(os.Stat(r.path(r.name(b)))).Mode(), want&allowed)
			}
		}
	})
}
