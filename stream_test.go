package flatfs_test

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"testing"
	"testing/iotest"

	"github.com/caslfs/flatfs"
)

// largeBlock is past the size that Open keeps in memory, and ends in a partial chunk.
var largeBlock = newBlock(99, 5*mebibyte+123)

func TestBlobSeeks(t *testing.T) {
	everywhere(t, func(r rig) {
		s := r.open()
		for _, b := range []block{newBlock(0, 3*mebibyte), largeBlock} {
			r.put(s, b)
			blob := must(s.Open(ctx, b.cid))
			size := int64(len(b.data))
			equal(r, "Size", blob.Size(), size)
			for _, seek := range []struct {
				offset int64
				whence int
				want   int64
			}{{mebibyte - 3, io.SeekStart, mebibyte - 3}, {-10, io.SeekEnd, size - 10}, {5 - size, io.SeekCurrent, 5}} {
				equal(r, "Seek", must(blob.Seek(seek.offset, seek.whence)), seek.want)
				got := make([]byte, 10)
				r.ok(errorOf(io.ReadFull(blob, got)))
				equal(r, "bytes", string(got), string(b.data[seek.want:][:10]))
			}
			fails(r, errorOf(blob.Seek(-1, io.SeekStart)), nil)
			var rest bytes.Buffer
			equal(r, "copied", must(io.Copy(&rest, blob)), size-15)
			equal(r, "the rest is right", bytes.Equal(rest.Bytes(), b.data[15:]), true)
			must(blob.Seek(1, io.SeekEnd))
			equal(r, "past the end", errorOf(blob.Read(make([]byte, 1))), io.EOF)
			r.ok(blob.Close())
		}
	})
}

func TestLargeBlobIsUnusableAfterClose(t *testing.T) {
	everywhere(t, func(r rig) {
		s := r.open()
		r.put(s, largeBlock)
		blob := must(s.Open(ctx, largeBlock.cid))
		r.ok(blob.Close())
		fails(r, blob.Close(), fs.ErrClosed)
		fails(r, errorOf(blob.Read(make([]byte, 1))), fs.ErrClosed)
		fails(r, errorOf(s.Open(cancelled(), largeBlock.cid)), context.Canceled)
	})
}

func TestLargeDamagedBlobGivesNoByte(t *testing.T) {
	everywhere(t, func(r rig) {
		s := r.open()
		r.put(s, largeBlock)
		r.flip(largeBlock)
		fails(r, errorOf(s.Open(ctx, largeBlock.cid)), flatfs.ErrCorrupt, r.path(r.name(largeBlock)))
		equal(r, "Has", must(s.Has(ctx, largeBlock.cid)), false)
	})
}

func TestDamageBetweenThePassesGivesNoWrongByte(t *testing.T) {
	b := largeBlock
	everywhere(t, func(r rig) {
		s := r.open()
		for _, truncates := range []bool{false, true} {
			for _, hidesWriteTo := range []bool{false, true} {
				r.put(s, b)
				blob := must(s.Open(ctx, b.cid))
				want := flatfs.ErrCorrupt
				if r.flip(b); truncates {
					r.ok(os.Truncate(r.path(r.name(b)), 5*mebibyte))
					want = io.ErrUnexpectedEOF
				}
				var source io.Reader = blob
				if hidesWriteTo {
					source = struct{ io.Reader }{blob}
				}
				var got bytes.Buffer
				fails(r, errorOf(io.Copy(&got, source)), want)
				equal(r, "only right bytes came", bytes.Equal(got.Bytes(), b.data[:5*mebibyte]), true)
				fails(r, errorOf(blob.Read(make([]byte, 1))), want)
				r.ok(blob.Close())
			}
		}
	})
}

func TestFailedStreamStoresNothing(t *testing.T) {
	everywhere(t, func(r rig) {
		s := r.open()
		for _, b := range []block{newBlock(0, 10), newBlock(1, mebibyte+10)} {
			// As from a download that was cut short.
			cutShort := func() io.Reader {
				return io.MultiReader(bytes.NewReader(b.data), iotest.ErrReader(io.ErrUnexpectedEOF))
			}
			fails(r, errorOf(s.PutReader(ctx, cutShort())), io.ErrUnexpectedEOF)
			fails(r, s.PutBlockReader(ctx, b.cid, cutShort()), io.ErrUnexpectedEOF)
			fails(r, errorOf(s.PutReader(cancelled(), bytes.NewReader(b.data))), context.Canceled)
		}
		r.hasFiles()
		sameSet(r, "staged files", r.stagedFiles())
	})
}
