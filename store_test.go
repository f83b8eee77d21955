package flatfs_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

const mebibyte = 1 << 20

// writers is every way to put a block under a name that the caller gives.
var writers = map[string]func(*flatfs.Store, block) error{
	"PutBlock":       func(s *flatfs.Store, b block) error { return s.PutBlock(ctx, b.cid, b.data) },
	"PutBlockReader": func(s *flatfs.Store, b block) error { return s.PutBlockReader(ctx, b.cid, bytes.NewReader(b.data)) },
	"Datastore.Put":  func(s *flatfs.Store, b block) error { return s.Datastore().Put(ctx, b.key(), b.data) },
	"Batch.PutBlock": func(s *flatfs.Store, b block) error {
		batch := s.NewBatch()
		return errors.Join(batch.PutBlock(ctx, b.cid, b.data), batch.Commit(ctx))
	},
	"Batch.PutBlockReader": func(s *flatfs.Store, b block) error {
		batch := s.NewBatch()
		return errors.Join(batch.PutBlockReader(ctx, b.cid, bytes.NewReader(b.data)), batch.Commit(ctx))
	},
	"Datastore.Batch": func(s *flatfs.Store, b block) error {
		batch := keyBatch(s)
		return errors.Join(batch.Put(ctx, b.key(), b.data), batch.Commit(ctx))
	},
}

// minters is every way to put bytes and be given their CID.
var minters = map[string]func(*flatfs.Store, []byte, ...flatfs.PutOption) (cid.Cid, error){
	"Put": func(s *flatfs.Store, data []byte, opts ...flatfs.PutOption) (cid.Cid, error) {
		return s.Put(ctx, data, opts...)
	},
	"PutReader": func(s *flatfs.Store, data []byte, opts ...flatfs.PutOption) (cid.Cid, error) {
		return s.PutReader(ctx, iotest.DataErrReader(bytes.NewReader(data)), opts...)
	},
	"Batch.Put": func(s *flatfs.Store, data []byte, opts ...flatfs.PutOption) (cid.Cid, error) {
		batch := s.NewBatch()
		c, err := batch.Put(ctx, data, opts...)
		return c, errors.Join(err, batch.Commit(ctx))
	},
	"Batch.PutReader": func(s *flatfs.Store, data []byte, opts ...flatfs.PutOption) (cid.Cid, error) {
		batch := s.NewBatch()
		c, err := batch.PutReader(ctx, iotest.HalfReader(bytes.NewReader(data)), opts...)
		return c, errors.Join(err, batch.Commit(ctx))
	},
}

func TestEveryPutIsReadBack(t *testing.T) {
	// Around the sizes at which a value takes another route.
	blocks := []block{newBlock(0, 0), newBlock(1, 1), newBlock(2, 64<<10), newBlock(3, mebibyte), newBlock(4, mebibyte+1)}
	everywhere(t, func(r rig) {
		for _, sync := range []bool{false, true} {
			s := r.openWith(flatfs.Options{Sync: sync})
			for name, write := range writers {
				for _, b := range blocks {
					r.lacks(s, b)
					if err := write(s, b); err != nil {
						r.Fatalf("%s of %d bytes: %v", name, len(b.data), err)
					}
					r.hasFiles(b)
					r.holds(s, b)
					r.ok(s.Delete(ctx, b.cid))
				}
			}
			sameSet(r, "staged files", r.stagedFiles())
		}
	})
}

func TestPutGivesTheCID(t *testing.T) {
	everywhere(t, func(r rig) {
		s := r.open()
		for name, put := range minters {
			for _, data := range [][]byte{nil, []byte(name), newBlock(0, mebibyte+5).data} {
				equal(r, name, must(put(s, data)), blockOf(data).cid)
				want := hashed(data, multihash.BLAKE3, 32).as(cid.DagJSON)
				equal(r, name, must(put(s, data, flatfs.WithHash(multihash.BLAKE3), flatfs.WithCodec(cid.DagJSON))), want.cid)
				r.holds(s, blockOf(data), want)
			}
			fails(r, errorOf(put(s, nil, flatfs.WithHash(multihash.KECCAK_224))), flatfs.ErrUnverifiable)
			fails(r, errorOf(put(s, nil, flatfs.WithHash(multihash.IDENTITY))), nil, "identity")
			fails(r, errorOf(put(s, nil, flatfs.WithCodec(1<<63))), nil, "codec")
		}
	})
}

func TestPuttingAgainDoesNotRewrite(t *testing.T) {
	everywhere(t, func(r rig) {
		s := r.open()
		for _, b := range []block{newBlock(0, 100), newBlock(1, mebibyte+1)} {
			r.put(s, b)
			held := must(os.Open(r.path(r.name(b)))) // so that its inode cannot be reused
			defer held.Close()
			for name, write := range writers {
				r.ok(write(s, b))
				equal(r, name+" kept the file", os.SameFile(must(held.Stat()), must(os.Stat(held.Name()))), true)
			}
		}
	})
}

func TestHashesOfEveryLengthAreChecked(t *testing.T) {
	data := []byte("some bytes to hash")
	everywhere(t, func(r rig) {
		s := r.open()
		for _, b := range []block{
			hashed(data, multihash.SHA2_256, 20), hashed(data, multihash.SHA2_512, -1), hashed(data, multihash.SHA1, -1),
			hashed(data, multihash.BLAKE3, 4), hashed(data, multihash.BLAKE3, 128), hashed(data, multihash.BLAKE2B_MIN+31, -1),
			hashed(data, multihash.KECCAK_256, -1), hashed(data, multihash.IDENTITY, -1),
		} {
			for name, write := range writers {
				for _, wrong := range [][]byte{nil, data[1:], append(slices.Clone(data), 0)} {
					if err := write(s, block{b.cid, wrong}); !errors.Is(err, flatfs.ErrMismatch) {
						r.Fatalf("%s of %q as %s: %v", name, wrong, b.cid, err)
					}
				}
			}
			r.put(s, b)
			r.holds(s, b)
			r.flip(b)
			r.refuses(s, b)
		}
	})
}

func unverifiable(code uint64, length int, data string) block {
	return block{cid.NewCidV1(cid.Raw, must(multihash.Encode(make([]byte, length), code))), []byte(data)}
}

func TestUnverifiableBlocksAreNotCorrupt(t *testing.T) {
	everywhere(t, func(r rig) {
		s := r.open()
		for _, b := range []block{
			unverifiable(multihash.KECCAK_224, 28, "one"), unverifiable(multihash.KECCAK_384, 48, "two"),
			unverifiable(multihash.BLAKE2S_MIN+19, 20, "three"), unverifiable(0x300001, 32, ""),
		} {
			r.put(s, b)
			r.holds(s, b)
			fails(r, flatfs.Verify(b.cid, bytes.NewReader(b.data)), flatfs.ErrUnverifiable)
		}
		r.ok(s.Check(ctx))
	})
}

func TestVerify(t *testing.T) {
	b := newBlock(0, 3*mebibyte)
	equal(t, "Verify", flatfs.Verify(b.cid, bytes.NewReader(b.data)), nil)
	fails(t, flatfs.Verify(b.cid, bytes.NewReader(b.data[1:])), flatfs.ErrMismatch)
	fails(t, flatfs.Verify(b.cid, iotest.ErrReader(io.ErrClosedPipe)), io.ErrClosedPipe)
	fails(t, flatfs.Verify(cid.Undef, strings.NewReader("")), flatfs.ErrUnverifiable)
	// A digest of no bytes would match anything.
	fails(t, flatfs.Verify(unverifiable(multihash.SHA2_256, 0, "").cid, strings.NewReader("x")), flatfs.ErrUnverifiable)

	endless := &io.LimitedReader{R: noise(0, mebibyte), N: mebibyte}
	fails(t, flatfs.Verify(hashed([]byte("abc"), multihash.IDENTITY, -1).cid, endless), flatfs.ErrMismatch)
	equal(t, "bytes read for a 3-byte identity CID", mebibyte-endless.N, 4)
}

func TestKeysThatAreNoMultihash(t *testing.T) {
	b := newBlock(0, 10)
	canonical := b.key().String()
	// The last is a second spelling of a multihash, by its spare bits.
	keys := []string{"/A", "/CIQABC", "/0+-_=", "/" + strings.Repeat("Z", 250), canonical[:55] + string(canonical[55]+1)}
	everywhere(t, func(r rig) {
		s := r.open()
		d := s.Datastore()
		for _, text := range keys {
			key := datastore.NewKey(text)
			if r.isCASL() {
				fails(r, d.Put(ctx, key, nil), flatfs.ErrInvalidKey, "multihash")
				r.lacksKey(d, key)
				continue
			}
			for _, value := range []string{"first", "other", ""} {
				r.ok(d.Put(ctx, key, []byte(value)))
				equal(r, text, string(must(d.Get(ctx, key))), value)
				equal(r, "Has", must(d.Has(ctx, key)), true)
			}
		}
		r.lacks(s, b)
		equal(r, "CIDs listed", len(must(collect(s.All(ctx))))+len(must(collect(s.Blocks(ctx))))+len(must(collect(s.Files(ctx)))), 0)
		if !r.isCASL() {
			sameSet(r, "keys", listedKeys(d), keys...)
		}
	})
}

func TestSkipVerifyTakesWrappedValues(t *testing.T) {
	everywhere(t, func(r rig) {
		s := r.openWith(flatfs.Options{SkipVerify: true})
		b := newBlock(0, 10)
		for name, write := range writers {
			b.data = []byte("encrypted by " + name)
			r.ok(write(s, b))
			r.holds(s, b)
		}
		r.ok(errors.Join(s.Check(ctx), s.Close()))

		s = r.open()
		r.refuses(s, b)
		fails(r, s.Scrub(ctx), flatfs.ErrCorrupt)
		r.hasFiles(b)
	})
}

// told is a back end that notes what the store asks of it.
type told struct {
	backend.Backend
	mu    sync.Mutex
	calls []string
}

func (t *told) note(call string, flags ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls = append(t.calls, strings.TrimSpace(fmt.Sprintln(append([]any{call}, flags...)...)))
}

func (t *told) take() string {
	defer func() { t.calls = nil }()
	return strings.Join(t.calls, ", ")
}

func (t *told) Stage(ctx context.Context, r io.Reader, unverifiable bool) (backend.Staged, error) {
	t.note("Stage unverifiable", unverifiable)
	return t.Backend.Stage(ctx, r, unverifiable)
}

func (t *told) Write(ctx context.Context, writes []backend.Write, when backend.Durability) error {
	t.note("Write unverifiable", writes[0].Unverifiable, "now", when)
	return t.Backend.Write(ctx, writes, when)
}

func (t *told) Remove(ctx context.Context, paths []string, when backend.Durability) error {
	t.note("Remove now", when)
	return t.Backend.Remove(ctx, paths, when)
}

func (t *told) Sync(ctx context.Context) error {
	t.note("Sync")
	return t.Backend.Sync(ctx)
}

// What a power cut leaves depends on these flags.
func TestBackendIsToldWhatMustBeDurableAndWhatHasNoProof(t *testing.T) {
	small, large := newBlock(0, 10), newBlock(1, mebibyte+1)
	everywhere(t, func(r rig) {
		spy := &told{}
		r.wrap = func(b backend.Backend) backend.Backend { spy.Backend = b; return spy }
		for _, opts := range []flatfs.Options{{}, {Sync: true}, {SkipVerify: true}} {
			s := r.openWith(opts)
			spy.take() // what creating the store did
			for name, write := range writers {
				r.ok(write(s, small))
				equal(r, name, spy.take(), fmt.Sprint("Write unverifiable ", opts.SkipVerify, " now ", opts.Sync))
				for _, b := range []block{hashed(small.data, multihash.SHA2_256, 4), unverifiable(multihash.KECCAK_224, 28, "x")} {
					r.ok(write(s, b))
					equal(r, name, spy.take(), fmt.Sprint("Write unverifiable true now ", opts.Sync))
				}
			}
			r.ok(s.PutBlockReader(ctx, large.cid, bytes.NewReader(large.data)))
			equal(r, "a stream", spy.take(), fmt.Sprintf("Stage unverifiable %[1]v, Write unverifiable %[1]v now %v", opts.SkipVerify, opts.Sync))

			batch := s.NewBatch()
			for _, err := range []func() error{
				func() error { return s.Delete(ctx, small.cid) },
				func() error { return errors.Join(batch.Delete(ctx, large.cid), batch.Commit(ctx)) },
			} {
				r.ok(err())
				calls := spy.take()
				equal(r, "durable: "+calls, strings.HasSuffix(calls, "now true") || strings.HasSuffix(calls, "Sync"), opts.Sync)
			}
			r.ok(s.Datastore().Sync(ctx, datastore.NewKey("/any")))
			equal(r, "Sync", spy.take(), "Sync")
		}
	})
}

func TestRecoveryCondemnsOnlyFilesThatFailTheirHash(t *testing.T) {
	b := newBlock(0, 100)
	everywhere(t, func(r rig) {
		spy := &storetest.RecoverySpy{}
		r.wrap = spy.On
		for _, skip := range []bool{false, true} {
			r.openWith(flatfs.Options{SkipVerify: skip})
			equal(r, "whole", must(spy.Verify(r.name(b), bytes.NewReader(b.data))), true)
			equal(r, "torn", must(spy.Verify(r.name(b), bytes.NewReader(b.data[:50]))), false)
			for _, name := range []string{"SHARDING", "BC/ABCD.data", r.name(unverifiable(multihash.KECCAK_224, 28, ""))} {
				equal(r, name, must(spy.Verify(name, strings.NewReader(""))), true)
			}
		}
	})
}

func TestStatPathAndListings(t *testing.T) {
	everywhere(t, func(r rig) {
		s := r.open()
		blocks := newBlocks(40, 30)
		equal(r, "path of an absent block", must(s.Path(ctx, blocks[0].cid)), r.name(blocks[0]))
		r.put(s, blocks...)
		r.lists(s, blocks...)
		files := must(collect(s.Files(ctx)))
		equal(r, "files", len(files), len(blocks))
		for _, file := range files {
			equal(r, "Stat", must(s.Stat(ctx, file.CID)), file)
			equal(r, "path", file.Path, must(s.Path(ctx, file.CID)))
			equal(r, "size", file.Size, 30)
			equal(r, "is recent", time.Since(file.ModTime).Abs() < time.Hour, true)
		}
		// Going on after a break would panic.
		for _, err := range s.All(ctx) {
			r.ok(err)
			break
		}
		for _, err := range s.Blocks(ctx) {
			r.ok(err)
			break
		}
		for _, err := range s.Files(ctx) {
			r.ok(err)
			break
		}
		fails(r, errorOf(collect(s.All(cancelled()))), context.Canceled)
		fails(r, errorOf(collect(s.Blocks(cancelled()))), context.Canceled)
		fails(r, errorOf(collect(s.Files(cancelled()))), context.Canceled)
	})
}

// `ipfs repo verify --drop` deletes a block after any failed Get.
func TestCancelledContextCostsNoBlock(t *testing.T) {
	everywhere(t, func(r rig) {
		s, b := r.open(), newBlock(0, 10).as(cid.DagJSON)
		r.put(s, b)
		equal(r, "Get", string(must(s.Datastore().Get(cancelled(), b.key()))), string(b.data))
		fails(r, s.Datastore().Delete(cancelled(), b.key()), context.Canceled)
		batch := s.NewBatch()
		r.ok(batch.Delete(ctx, b.cid))
		fails(r, batch.Commit(cancelled()), context.Canceled)
		r.holds(s, b)
	})
}

func TestBackendFailureIsNeverAbsence(t *testing.T) {
	sick := errors.New("the drive is sick")
	everywhere(t, func(r rig) {
		b := newBlock(0, 10)
		r.put(r.open(), b.as(cid.DagCBOR))
		s := r.hook(func(_, path string) error {
			if path == r.name(b.as(cid.DagCBOR)) {
				return sick
			}
			return nil
		}).open()
		fails(r, errorOf(s.Get(ctx, b.cid)), sick)
		fails(r, errorOf(s.Has(ctx, b.cid)), sick)
		fails(r, errorOf(s.Path(ctx, b.cid)), sick)
		fails(r, s.Delete(ctx, b.cid), sick)
	})
}

func TestCallsAfterClose(t *testing.T) {
	everywhere(t, func(r rig) {
		s, b := r.open(), newBlock(0, 10)
		r.put(s, b)
		r.ok(s.Close())
		r.ok(s.Datastore().Close())
		for name, read := range readers {
			equal(r, name, errorOf(read(s, b)), flatfs.ErrClosed)
		}
		for _, write := range writers {
			fails(r, write(s, b), flatfs.ErrClosed)
		}
		for i, err := range []error{
			errorOf(s.Has(ctx, b.cid)), s.Delete(ctx, b.cid), s.Sync(ctx), s.Check(ctx), s.Scrub(ctx), errorOf(s.Usage(ctx)),
			errorOf(collect(s.All(ctx))), errorOf(entries(s.Datastore(), query.Query{})),
		} {
			equal(r, fmt.Sprint("call ", i), errors.Is(err, flatfs.ErrClosed), true)
		}
		r.holds(r.open(), b)
	})
}

func TestReadOnlyWritesNothing(t *testing.T) {
	good, bad, absent := newBlock(0, 10).as(cid.GitRaw), newBlock(1, 10), newBlock(2, mebibyte+1).as(0x300001)
	everywhere(t, func(r rig) {
		s := r.open()
		r.put(s, good, bad)
		r.ok(s.Close())
		r.flip(bad)
		r.ok(errors.Join(os.RemoveAll(r.path(".temp")), os.Remove(r.path("diskUsage.cache"))))
		r.changesNothing(func() {
			s := r.openWith(flatfs.Options{ReadOnly: true})
			r.holds(s, good)
			r.lacks(s, absent)
			r.refuses(s, bad)
			r.lists(s, good, bad)
			fails(r, s.Check(ctx), flatfs.ErrCorrupt)
			equal(r, "usage is exact", must(s.Usage(ctx)).Exact, true)
			for _, write := range writers {
				fails(r, write(s, absent), flatfs.ErrReadOnly)
			}
			for _, put := range minters {
				fails(r, errorOf(put(s, good.data)), flatfs.ErrReadOnly)
			}
			for _, err := range []error{
				s.Delete(ctx, good.cid), s.NewBatch().Delete(ctx, good.cid), s.NewBatch().PutBlock(ctx, good.cid, good.data),
				s.Scrub(ctx), s.Mark(ctx),
			} {
				fails(r, err, flatfs.ErrReadOnly)
			}
			r.ok(errors.Join(s.Sync(ctx), s.Close()))
		})
	})
}

func TestReadOnlyHoldsOnAWritableBackend(t *testing.T) {
	everywhere(t, func(r rig) {
		b := newBlock(0, 10)
		writable := r.open()
		r.put(writable, b)
		s := must(flatfs.NewStore(ctx, writable.Backend(), flatfs.Options{ReadOnly: true}))
		for _, write := range writers {
			fails(r, write(s, newBlock(1, 10)), flatfs.ErrReadOnly)
		}
		fails(r, s.Delete(ctx, b.cid), flatfs.ErrReadOnly)
		r.hasFiles(b)
	})
}

func TestDiskUsageFollowsChanges(t *testing.T) {
	everywhere(t, func(r rig) {
		s := r.open()
		empty := must(s.Datastore().DiskUsage(ctx))
		blocks := newBlocks(5, 1000)
		r.put(s, blocks...)
		r.put(s, blocks...)
		r.ok(errors.Join(s.Delete(ctx, blocks[0].cid), s.Delete(ctx, blocks[0].cid)))
		equal(r, "usage", must(s.Datastore().DiskUsage(ctx)), empty+4000)
		r.ok(s.Close())
		equal(r, "usage after reopening", must(r.open().Usage(ctx)), backend.Usage{Bytes: int64(empty + 4000), Exact: true})
	})
}
