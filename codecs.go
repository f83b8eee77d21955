package flatfs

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

// A multihash does not say which codec is in a block's CASL name, and a miss must
// not scan a folder. So a lookup tries a short list of names.
var (
	// commonCodecs are always tried.
	commonCodecs = []uint64{cid.Raw, cid.DagProtobuf, cid.DagCBOR, cid.DagJSON}
	// familiarCodecs are tried too when reading from a disk, in case another program
	// has added them: cbor, json, dag-jose, git-raw and libp2p-key.
	familiarCodecs = []uint64{0x51, 0x0200, cid.DagJOSE, cid.GitRaw, cid.Libp2pKey}
)

// Any other codec is recorded before its first use, in the first free file of
// .codecs/1, .codecs/2 and so on. Taking a name is atomic on every back end, and
// one look at the next name shows whether another process has added one.
const maxCodecs = 1024

// codecSet is the codecs that a CASL store is known to use.
type codecSet struct {
	backend backend.Backend
	// known only grows, at its end. It is replaced, never changed.
	known atomic.Pointer[[]uint64]
	// files is how many codec files have been read.
	files atomic.Int64

	mu       sync.Mutex // guards recorded, and writes to the above
	recorded map[uint64]bool
}

func loadCodecs(ctx context.Context, b backend.Backend, seen []uint64) (*codecSet, error) {
	s := &codecSet{backend: b, recorded: map[uint64]bool{}}
	s.known.Store(&commonCodecs)
	for _, codec := range seen {
		if err := s.learn(codec); err != nil {
			return nil, err
		}
	}
	return s, s.refresh(ctx)
}

func (s *codecSet) list() []uint64 { return *s.known.Load() }

func codecFile(number int64) string { return CodecFolder + "/" + strconv.FormatInt(number, 10) }

// learn notes a codec that was seen in a name.
func (s *codecSet) learn(codec uint64) error {
	if slices.Contains(s.list(), codec) {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.learnLocked(codec)
}

func (s *codecSet) learnLocked(codec uint64) error {
	known := s.list()
	if slices.Contains(known, codec) {
		return nil
	}
	if len(known) >= maxCodecs {
		return fmt.Errorf("codec %#x: a CASL store holds at most %d different codecs", codec, maxCodecs)
	}
	s.known.Store(new(append(slices.Clip(known), codec)))
	return nil
}

// refresh reads what other processes have recorded.
func (s *codecSet) refresh(ctx context.Context) error {
	for {
		number := s.files.Load() + 1
		text, err := s.backend.Read(ctx, codecFile(number), maxMarkerSize)
		if errors.Is(err, backend.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		codec, err := strconv.ParseUint(strings.ToLower(trimText(string(text))), 0, 63)
		if err != nil {
			return fmt.Errorf("%w %s: want a codec number such as 0x78", ErrBadMarker, s.backend.Location(codecFile(number)))
		}
		s.mu.Lock()
		if err = s.learnLocked(codec); err == nil {
			s.recorded[codec] = true
			s.files.CompareAndSwap(number-1, number)
		}
		s.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

// record makes a codec known to every process, durably.
func (s *codecSet) record(ctx context.Context, codec uint64) error {
	if slices.Contains(commonCodecs, codec) {
		return nil
	}
	for {
		s.mu.Lock()
		done, next, err := s.recorded[codec], s.files.Load()+1, s.learnLocked(codec)
		s.mu.Unlock()
		if done || err != nil {
			return err
		}
		err = s.backend.Create(ctx, codecFile(next), fmt.Appendf(nil, "%#x\n", codec))
		if err != nil && !errors.Is(err, backend.ErrExists) {
			return err
		}
		if err := s.refresh(ctx); err != nil {
			return err
		}
		if s.files.Load() < next {
			return fmt.Errorf("%s is taken by something that is not a file", s.backend.Location(codecFile(next)))
		}
	}
}

func (s *codecSet) recordAll(ctx context.Context) error {
	for _, codec := range s.list() {
		if err := s.record(ctx, codec); err != nil {
			return err
		}
	}
	return nil
}

// RecordCodec tells a CASL store's readers that its names may have this codec.
// A store does so itself; this is for tools that place files in one directly.
func RecordCodec(ctx context.Context, b backend.Backend, codec uint64) error {
	if slices.Contains(commonCodecs, codec) {
		return nil
	}
	set, err := loadCodecs(ctx, b, nil)
	if err != nil {
		return err
	}
	return set.record(ctx, codec)
}
