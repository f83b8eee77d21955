package layout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs/backend"
)

// MaxRareCodecs is how many codecs, beside the common and the familiar ones,
// puts add to a table. Each costs every miss a lookup, and every open a read.
const MaxRareCodecs = 4

var (
	// CommonCodecs are in every table, and need no file.
	CommonCodecs = []uint64{cid.Raw, cid.DagProtobuf, cid.DagCBOR, cid.DagJSON}
	// familiarCodecs always have room in a table: cbor, json, dag-jose, git-raw and libp2p-key.
	familiarCodecs = []uint64{0x51, 0x0200, cid.DagJOSE, cid.GitRaw, cid.Libp2pKey}
)

// RareCodec says that a codec is neither common nor familiar.
func RareCodec(codec uint64) bool {
	return !slices.Contains(CommonCodecs, codec) && !slices.Contains(familiarCodecs, codec)
}

// CodecTable is the codecs that a CASL store is known to use. A multihash does not
// say which codec is in a block's name, and a miss must not scan a directory, so a
// lookup tries each of them.
//
// A codec is recorded before its first use, in the first free file of .codecs/1,
// .codecs/2 and so on. Taking a name is atomic on every back end, and one look at
// the next name shows whether another process has added one. A table is safe for
// concurrent use.
type CodecTable struct {
	backend backend.Backend
	// known only grows, at its end.
	known atomic.Pointer[[]uint64]
	// files is how many codec files have been read.
	files  atomic.Int64
	loaded atomic.Bool
	// admitting keeps goroutines from racing for one file. It comes before mu.
	admitting sync.Mutex

	mu sync.Mutex // guards the rest, and writes to the above
	// recorded has every known codec, and says whether other processes know it too.
	recorded map[uint64]bool
	rare     int
}

// NewCodecTable returns a table that is read on the first call of Load or Record.
func NewCodecTable(b backend.Backend) *CodecTable {
	t := &CodecTable{backend: b, recorded: map[uint64]bool{}}
	t.known.Store(new([]uint64))
	for _, codec := range CommonCodecs {
		t.add(codec, true)
	}
	return t
}

// LoadCodecs reads a store's table, and adds the codecs that were seen in its names.
func LoadCodecs(ctx context.Context, b backend.Backend, seen []uint64) (*CodecTable, error) {
	t := NewCodecTable(b)
	for _, codec := range seen {
		t.add(codec, false)
	}
	_, err := t.Load(ctx)
	return t, err
}

// Load is Known, after reading the store's files if that has not been done.
func (t *CodecTable) Load(ctx context.Context) ([]uint64, error) {
	if !t.loaded.Load() {
		if err := t.Refresh(ctx); err != nil {
			return nil, err
		}
		t.loaded.Store(true)
	}
	return t.Known(), nil
}

// Known is the codecs to try, the common ones first. The caller must not change it.
func (t *CodecTable) Known() []uint64 { return slices.Clip(*t.known.Load()) }

// Files is how many files the table has.
func (t *CodecTable) Files() int64 { return t.files.Load() }

// CodecFile is the path of a table's file. They are numbered from 1.
func CodecFile(number int64) string { return CodecDir + "/" + strconv.FormatInt(number, 10) }

func codecText(codec uint64) []byte { return fmt.Appendf(nil, "%#x\n", codec) }

// Learn notes, for this process only, a codec that was seen in a name.
func (t *CodecTable) Learn(codec uint64) {
	if !slices.Contains(CommonCodecs, codec) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.add(codec, false)
	}
}

// add needs the lock.
func (t *CodecTable) add(codec uint64, recorded bool) {
	was, known := t.recorded[codec]
	t.recorded[codec] = was || recorded
	if known {
		return
	}
	t.known.Store(new(append(*t.known.Load(), codec)))
	if RareCodec(codec) {
		t.rare++
	}
}

// Refresh reads what other processes have recorded.
func (t *CodecTable) Refresh(ctx context.Context) error {
	for {
		number := t.files.Load() + 1
		text, err := t.backend.Read(ctx, CodecFile(number), MaxMarkerSize)
		if errors.Is(err, backend.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		codec, err := strconv.ParseUint(strings.ToLower(TrimText(string(text))), 0, 63)
		if err != nil {
			return fmt.Errorf("%w %s: want a codec number such as 0x78", ErrBadMarker, t.backend.Location(CodecFile(number)))
		}
		t.mu.Lock()
		t.add(codec, true)
		t.files.CompareAndSwap(number-1, number)
		t.mu.Unlock()
	}
}

// HasRoom says whether a new name may have this codec, as far as this process knows.
func (t *CodecTable) HasRoom(codec uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.hasRoom(codec)
}

func (t *CodecTable) hasRoom(codec uint64) bool {
	_, known := t.recorded[codec]
	return known || !RareCodec(codec) || t.rare < MaxRareCodecs
}

// Admit returns the codec for a new block's name: its own, recorded, or raw if the
// table has no room. Every lookup tries the raw name.
func (t *CodecTable) Admit(ctx context.Context, codec uint64) (uint64, error) {
	if slices.Contains(CommonCodecs, codec) {
		return codec, nil
	}
	t.admitting.Lock()
	defer t.admitting.Unlock()
	for {
		t.mu.Lock()
		done, room, next := t.recorded[codec], t.hasRoom(codec), t.files.Load()+1
		t.mu.Unlock()
		if done {
			return codec, nil
		} else if !room {
			return cid.Raw, nil
		}
		err := backend.Create(ctx, t.backend, CodecFile(next), codecText(codec))
		if err != nil && !errors.Is(err, backend.ErrExists) {
			return 0, err
		}
		if err := t.Refresh(ctx); err != nil {
			return 0, err
		}
		if t.files.Load() < next {
			return 0, fmt.Errorf("%s is taken by something that is not a file", t.backend.Location(CodecFile(next)))
		}
	}
}

// Record makes codecs known to every process, durably. It has no limit, because
// it is for names that exist already, which must be found whatever that costs.
func (t *CodecTable) Record(ctx context.Context, codecs ...uint64) error {
	for _, codec := range codecs {
		if slices.Contains(CommonCodecs, codec) {
			continue
		}
		if _, err := t.Load(ctx); err != nil {
			return err
		}
		t.Learn(codec)
		if _, err := t.Admit(ctx, codec); err != nil {
			return err
		}
	}
	return nil
}

// Drop takes codecs out of the store's files, and leaves t out of date. It needs
// exclusive access, and a table that has learnt nothing from names.
//
// It may be cut off at any point. A codec that stays is written to its new file
// before its old one is reused, and the last file goes first, so there is no gap.
func (t *CodecTable) Drop(ctx context.Context, dropped map[uint64]bool) error {
	var kept int64
	for _, codec := range t.Known()[len(CommonCodecs):] {
		if dropped[codec] {
			continue
		}
		kept++
		write := backend.Write{Paths: []string{CodecFile(kept)}, Data: codecText(codec)}
		if err := t.backend.Write(ctx, []backend.Write{write}, backend.Sync); err != nil {
			return err
		}
	}
	for number := t.Files(); number > kept; number-- {
		if err := t.backend.Remove(ctx, []string{CodecFile(number)}, backend.NoSync); err != nil {
			return err
		}
	}
	return t.backend.Sync(ctx)
}
