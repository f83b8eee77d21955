package dag

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/ipfs/go-cid"
	car "github.com/ipld/go-car/v2"
	"github.com/multiformats/go-multihash"

	"github.com/caslfs/flatfs"
)

func (f fixture) importCAR(data []byte) (Imported, error) {
	reader, err := NewCARReader(bytes.NewReader(data))
	if err != nil {
		return Imported{}, err
	}
	return Import(f.t.Context(), f.Store, reader)
}

func (f fixture) export(roots ...cid.Cid) []byte {
	var out bytes.Buffer
	check(Export(f.t.Context(), f.Store, roots, &out))
	return out.Bytes()
}

func asCARv2(v1 []byte) []byte {
	out := bytes.NewBuffer(slices.Clone(car.Pragma))
	must(car.NewHeader(uint64(len(v1))).WriteTo(out))
	return append(out.Bytes(), v1...)
}

func TestWhatIsExportedIsImported(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, f fixture) {
		root := f.list(f.put(cid.Raw, noise(1, 9<<20)), f.raw(""), cidOf(cid.DagCBOR, multihash.IDENTITY, cborList(f.raw("deep"))))
		v1 := f.export(root)
		var all bytes.Buffer
		check(ExportAll(t.Context(), f.Store, &all))
		for name, data := range map[string][]byte{"v1": v1, "v2": asCARv2(v1), "all": all.Bytes()} {
			other := newFixture(t)
			if got := must(other.importCAR(data)); got.Blocks != 4 || got.Missing != 0 || !bytes.Equal(other.export(root), v1) {
				t.Errorf("%s: %+v, or the blocks differ", name, got)
			}
		}
		f.lose(rawCID([]byte("deep")))
		if err := Export(t.Context(), f.Store, []cid.Cid{root}, io.Discard); !errors.Is(err, flatfs.ErrNotFound) {
			t.Errorf("export with a block missing: %v", err)
		}
	})
}

func TestEveryCutIsNoticed(t *testing.T) {
	f := newFixture(t)
	v1 := f.export(f.list(f.raw("one"), f.raw("two")))
	for version, whole := range [][]byte{v1, asCARv2(v1)} {
		other, unprovable := newFixture(t), 0
		for length := range whole {
			got, err := other.importCAR(whole[:length])
			if place, ok := errors.AsType[*CARError](err); err == nil && got.Missing > 0 {
				unprovable++
			} else if !ok || place.Offset > int64(length) {
				t.Fatalf("v%d cut at %d: %+v, %v", version+1, length, got, err)
			}
		}
		// Only a CARv1 that ends between blocks is still a CAR.
		if want := []int{3, 0}[version]; unprovable != want || len(other.files()) != 2 {
			t.Errorf("v%d: %d cuts were no error, and %d blocks were stored", version+1, unprovable, len(other.files()))
		}
	}
}

func TestImportStopsAtDamage(t *testing.T) {
	f, other := newFixture(t), newFixture(t)
	one, two := f.raw("one"), f.raw("two")
	data := f.export(f.list(one, two))
	data[len(data)-1] ^= 1
	_, err := other.importCAR(data)
	place, ok := errors.AsType[*CARError](err)
	if !ok || !errors.Is(err, flatfs.ErrMismatch) || place.Block != 3 || place.Offset != int64(len(data)-1-36-3) || !other.has(one) || other.has(two) {
		t.Errorf("got %v", err)
	}
}

func TestIdentityBlocksAreCheckedAndNotStored(t *testing.T) {
	f := newFixture(t)
	inline := cidOf(cid.Raw, multihash.IDENTITY, []byte("x"))
	start := slices.Concat(f.export(inline), []byte{byte(inline.ByteLen() + 1)}, inline.Bytes())
	if got := must(f.importCAR(append(start, 'x'))); got.Blocks != 0 || len(f.files()) != 0 {
		t.Errorf("stored: %+v", got)
	}
	if _, err := f.importCAR(append(start, 'y')); !errors.Is(err, flatfs.ErrMismatch) {
		t.Errorf("other bytes: %v", err)
	}
}

func FuzzCARReader(f *testing.F) {
	var seed bytes.Buffer
	out := must(newCARWriter(&seed, []cid.Cid{rawCID(nil)}))
	check(errors.Join(out.write(rawCID(nil), inMemory([]byte("data"))), out.Flush()))
	f.Add(seed.Bytes())
	f.Add(asCARv2(seed.Bytes()))
	f.Fuzz(func(t *testing.T, data []byte) {
		reader, err := NewCARReader(bytes.NewReader(data))
		for err == nil {
			_, err = reader.Next()
		}
		if place, ok := errors.AsType[*CARError](err); ok && place.Offset > int64(len(data)) || !ok && !errors.Is(err, io.EOF) {
			t.Errorf("no position within the CAR: %v", err)
		}
	})
}
