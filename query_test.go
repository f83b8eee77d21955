package flatfs_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/caslfs/flatfs"
)

// The wanted results are worked out here, without the library code that the store uses.
func TestQueryOptions(t *testing.T) {
	var all []block
	for i := range 20 {
		all = append(all, newBlock(i, 10+i).as([]uint64{cid.Raw, cid.DagProtobuf, cid.DagJSON}[i%3]))
	}
	byValue := slices.SortedFunc(slices.Values(all), func(a, b block) int { return bytes.Compare(a.data, b.data) })
	slices.SortFunc(all, func(a, b block) int { return strings.Compare(a.key().String(), b.key().String()) })
	reversed := slices.Clone(all)
	slices.Reverse(reversed)
	byKey := []query.Order{query.OrderByKey{}}
	afterFifth := []query.Filter{query.FilterKeyCompare{Op: query.GreaterThan, Key: all[4].key().String()}}

	cases := []struct {
		query query.Query
		want  []block
	}{
		{query.Query{}, all},
		{query.Query{KeysOnly: true}, all},
		{query.Query{KeysOnly: true, ReturnsSizes: true}, all},
		{query.Query{ReturnExpirations: true, Prefix: "/"}, all},
		{query.Query{Prefix: "/CIQ"}, nil}, // a prefix is a whole path element
		{query.Query{Prefix: all[0].key().String()}, nil},
		{query.Query{Orders: byKey}, all},
		{query.Query{Orders: []query.Order{query.OrderByKeyDescending{}}}, reversed},
		{query.Query{Orders: []query.Order{query.OrderByValue{}}}, byValue},
		{query.Query{Orders: byKey, Offset: 3, Limit: 4}, all[3:7]},
		{query.Query{Orders: byKey, Offset: 18, Limit: 4}, all[18:]},
		{query.Query{Offset: 20}, nil},
		{query.Query{Filters: afterFifth}, all[5:]},
		{query.Query{Filters: afterFifth, Orders: byKey, Offset: 1, Limit: 2, KeysOnly: true}, all[6:8]},
		{query.Query{Filters: []query.Filter{query.FilterValueCompare{Op: query.Equal, Value: all[7].data}}}, all[7:8]},
	}
	everywhere(t, func(r rig) {
		s, doomed := r.open(), newBlock(99, 10)
		r.put(s, all[:12]...)
		r.put(s, doomed)
		batch := keyBatch(s)
		for _, b := range all[8:] {
			r.ok(batch.Put(ctx, b.key(), b.data))
		}
		r.ok(batch.Delete(ctx, doomed.key()))
		check := func(d datastore.Read) {
			for _, c := range cases {
				got := must(entries(d, c.query))
				if c.query.Orders == nil {
					query.Sort(byKey, got)
				}
				equal(r, c.query.String(), len(got), len(c.want))
				for i, b := range c.want {
					want := query.Entry{Key: b.key().String(), Value: b.data, Size: len(b.data)}
					if c.query.KeysOnly {
						want.Value = nil
					}
					if c.query.KeysOnly && !c.query.ReturnsSizes {
						want.Size = -1
					}
					equal(r, c.query.String(), fmt.Sprint(got[i]), fmt.Sprint(want))
				}
			}
		}
		check(batch)
		r.ok(batch.Commit(ctx))
		check(s.Datastore())
	})
}

func TestQueryReportsDamageAndGoesOn(t *testing.T) {
	everywhere(t, func(r rig) {
		s, blocks := r.open(), newBlocks(10, 10)
		r.put(s, blocks...)
		r.flip(blocks[0])
		var served, refused []string
		for result := range must(s.Datastore().Query(ctx, query.Query{})).Next() {
			if result.Error == nil {
				served = append(served, result.Key)
				continue
			}
			fails(r, result.Error, flatfs.ErrCorrupt)
			equal(r, "bytes served", len(result.Value), 0)
			refused = append(refused, result.Key)
		}
		sameSet(r, "served", served, keysOf(blocks[1:]...)...)
		sameSet(r, "refused", refused, keysOf(blocks[0])...)
	})
}

// As Kubo's garbage collector does.
func TestDeletingWhileAQueryIsOpen(t *testing.T) {
	everywhere(t, func(r rig) {
		s, blocks := r.open(), newBlocks(200, 10)
		r.put(s, blocks...)
		var seen []string
		for result := range must(s.Datastore().Query(ctx, query.Query{KeysOnly: true})).Next() {
			r.ok(errors.Join(result.Error, s.Datastore().Delete(ctx, datastore.NewKey(result.Key))))
			seen = append(seen, result.Key)
		}
		sameSet(r, "keys", seen, keysOf(blocks...)...)
		r.hasFiles()
	})
}

func TestQueryReadsValuesOnlyAsTheyAreAskedFor(t *testing.T) {
	everywhere(t, func(r rig) {
		r.layout.Shard = flatfs.Prefix(1) // one directory, so one page
		s, blocks := r.open(), newBlocks(10, 10)
		r.put(s, blocks...)
		results := must(s.Datastore().Query(ctx, query.Query{}))
		first, _ := results.NextSync()
		r.ok(first.Error)
		for _, b := range blocks {
			r.ok(s.Delete(ctx, b.cid))
		}
		equal(r, "results for deleted blocks", len(must(results.Rest())), 0)
	})
}

func TestQueryCutShortByCloseSaysSo(t *testing.T) {
	everywhere(t, func(r rig) {
		s := r.open()
		r.put(s, newBlocks(100, 10)...)
		results := must(s.Datastore().Query(ctx, query.Query{KeysOnly: true}))
		results.NextSync()
		r.ok(s.Close())
		fails(r, errorOf(results.Rest()), flatfs.ErrClosed)
	})
}
