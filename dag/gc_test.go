package dag

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/ipfs/go-cid"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func (f fixture) sweep(roots ...cid.Cid) (Collected, error) {
	return Collect(f.t.Context(), f.Store, roots, CollectOptions{Delete: true})
}

func TestCollectKeepsWhatIsReachableOrRecent(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f fixture) {
		inPB, inJSON, inIdentity, behindRaw := f.raw("pb"), f.raw("json"), f.raw("identity"), f.raw("behind")
		dir, twoFaced := f.dir(named("a", inPB)), f.list(behindRaw)
		json := f.put(cid.DagJSON, fmt.Appendf(nil, `{"a":[{"/":"%s"}]}`, inJSON))
		root := f.list(cid.NewCidV0(dir.Hash()), json, cidOf(cid.DagCBOR, multihash.IDENTITY, cborList(inIdentity)),
			cid.NewCidV1(cid.Raw, twoFaced.Hash()), twoFaced, rawCID([]byte("an absent leaf hides nothing")))
		underListed := f.raw("its root is given as `casl ls` prints it in FlatFS")
		listed := cid.NewCidV1(cid.Raw, f.list(underListed).Hash())
		garbage, renewed, oldChild := f.list(f.raw("garbage")), f.raw("renewed"), f.list(f.raw("old grandchild"))
		f.age()
		f.raw("renewed")
		f.list(oldChild)

		report := must(Collect(t.Context(), f.Store, []cid.Cid{root, listed}, CollectOptions{}))
		if report.Live.Blocks != 10 || report.Recent.Blocks != 4 || report.Garbage.Blocks != 2 || !f.has(garbage) {
			t.Fatalf("report: %+v", report)
		}
		if done := must(f.sweep(root, listed)); done != report || f.has(garbage) || f.has(rawCID([]byte("garbage"))) || len(f.files()) != 14 || !f.has(renewed) {
			t.Fatalf("sweep: %+v", done)
		}
		if done := must(Collect(t.Context(), f.Store, []cid.Cid{root}, CollectOptions{Delete: true, Grace: NoGrace})); done.Garbage.Blocks != 6 {
			t.Errorf("with no grace: %+v", done)
		}
	})
}

func TestCollectRefuses(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f fixture) {
		missing, damaged := f.list(f.raw("a")), f.list(f.raw("b"))
		cases := []struct {
			roots []cid.Cid
			want  error
		}{
			{nil, ErrNoRoots},
			{[]cid.Cid{rawCID([]byte("from another store"))}, flatfs.ErrNotFound},
			{[]cid.Cid{f.list(missing)}, flatfs.ErrNotFound},
			{[]cid.Cid{f.list(damaged)}, flatfs.ErrCorrupt},
			{[]cid.Cid{f.list(f.put(cid.GitRaw, []byte("tree")))}, ErrUnknownCodec},
			{[]cid.Cid{f.put(cid.DagProtobuf, []byte("no protobuf"))}, ErrMalformed},
		}
		f.lose(missing)
		f.corrupt(damaged)
		f.age()
		before := len(f.files())
		for _, c := range cases {
			if _, err := f.sweep(c.roots...); !errors.Is(err, c.want) || len(f.files()) != before {
				t.Errorf("got %v, want %v and nothing deleted", err, c.want)
			}
		}
	})
}

// wrapped reopens a store behind another back end.
func (f fixture) wrapped(wrap func(backend.Backend) backend.Backend) fixture {
	dir := must(flatfs.OpenFolder(storetest.OSPath(f.Backend(), ""), flatfs.Options{}))
	store := must(flatfs.NewStore(f.t.Context(), wrap(dir), flatfs.Options{}))
	f.t.Cleanup(func() { store.Close() })
	return fixture{store, f.t}
}

type cannotExpire struct{ backend.Backend }

func (cannotExpire) Expire(context.Context, string, time.Time) (bool, error) {
	return false, errors.ErrUnsupported
}

func TestCollectNeedsExpireToDelete(t *testing.T) {
	f := newFixture(t).wrapped(func(b backend.Backend) backend.Backend { return cannotExpire{b} })
	if _, err := f.sweep(f.raw("root")); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}

// overtaken lets a put in between the listing of a file and its removal.
type overtaken struct {
	backend.Backend
	put func()
}

func (o overtaken) Expire(ctx context.Context, path string, cutoff time.Time) (bool, error) {
	if !cutoff.IsZero() {
		o.put()
	}
	return o.Backend.Expire(ctx, path, cutoff)
}

func TestAPutAfterTheListingSurvives(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f fixture) {
		root, contested := f.raw("root"), f.raw("contested")
		sweeper := f.wrapped(func(b backend.Backend) backend.Backend { return overtaken{b, func() { f.raw("contested") }} })
		got := must(Collect(t.Context(), sweeper.Store, []cid.Cid{root}, CollectOptions{Delete: true, Grace: NoGrace}))
		if !f.has(contested) || got.Recent.Blocks != 1 {
			t.Errorf("got %+v", got)
		}
	})
}
