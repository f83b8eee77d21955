package convert

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"testing"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

// failsOnce cannot open a file at one attempt, as a bucket may not.
type failsOnce struct {
	backend.Backend
	path string
	left *atomic.Int64
}

func (b failsOnce) Open(ctx context.Context, path string) (backend.File, error) {
	if path == b.path && b.left.Add(-1) == -1 {
		return nil, os.ErrDeadlineExceeded
	}
	return b.Backend.Open(ctx, path)
}

func TestAFailedReadDoesNotLetDamageReplaceAHealthyFile(t *testing.T) {
	for attempt := range int64(3) {
		f := storetest.New(t, t.TempDir(), flatFS, 1)
		healthy := storetest.Tree{T: t, Layout: casl}.PathOf(numbered(0))
		f.Write(f.PathOf(numbered(0)), "flipped")
		f.Write(healthy, numbered(0))
		_, err := run(f, f.Dir, Options{To: casl}, func(b backend.Backend) backend.Backend {
			flaky := failsOnce{b, healthy, new(atomic.Int64)}
			flaky.left.Store(attempt)
			return flaky
		})
		if got := f.Files()[healthy]; got != numbered(0) {
			t.Errorf("attempt %d: the block is %q, after %v", attempt, got, err)
		}
	}
}

func TestADamagedCodecTableStopsAConversionBeforeItBegins(t *testing.T) {
	source, f := storetest.New(t, t.TempDir(), flatFS, 3), storetest.New(t, t.TempDir(), casl, 0)
	f.AddCodecs(2, true)
	f.Write(".codecs/1", "nonsense")
	before := contents(f)
	_, inPlaceErr := run(f, f.Dir, Options{To: flatfs.Layout{Format: flatfs.CASL, Extension: ".blk"}}, nil)
	wantContents(f, before)
	_, intoErr := run(source, f.Dir, Options{To: casl}, nil)
	wantContents(f, before)
	if !errors.Is(inPlaceErr, flatfs.ErrBadMarker) || !errors.Is(intoErr, flatfs.ErrBadMarker) {
		t.Errorf("got %v and %v", inPlaceErr, intoErr)
	}
}

func TestACodecTableThatCannotGrowStopsAConversionBeforeItBegins(t *testing.T) {
	for name, damage := range map[string]func(storetest.Tree){
		"a file":      func(f storetest.Tree) { f.Write(".codecs", "mine") },
		"a directory": func(f storetest.Tree) { f.Write(".codecs/1/notes", "mine") },
		"a gap":       func(f storetest.Tree) { f.Write(".codecs/2", "0x78\n") },
	} {
		t.Run(name, func(t *testing.T) {
			f := storetest.New(t, t.TempDir(), casl, 0)
			f.AddCodecs(2, false)
			damage(f)
			_, err := run(f, f.Dir, Options{To: flatfs.Layout{Format: flatfs.CASL, Extension: ".blk"}}, nil)
			if !errors.Is(err, flatfs.ErrBadMarker) {
				t.Errorf("got %v", err)
			}
			if _, err := os.Stat(f.Abs(flatfs.CASLFile)); err != nil {
				t.Errorf("the conversion has begun: %v", err)
			}
		})
	}
}
