package flatfs

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
)

// listed is a key that a listing found, with its file's size if that was asked for.
type listed struct {
	key  string
	size int64
}

const (
	sizeUnknown = -1
	// usualKeyLength is that of a sha2-256 key, with its slash.
	usualKeyLength = 56
	// pagesAhead saves a wake-up for each small directory.
	pagesAhead = 8
)

// cursor streams a query. One goroutine lists keys, a few pages ahead; values are
// read only as they are asked for.
type cursor struct {
	ctx   context.Context
	query query.Query
	from  byKey

	pages chan []listed
	// listErr is set before pages is closed.
	listErr error
	page    []listed
	ended   bool
}

// Query streams the keys, each once, as a batch would leave them. A damaged value comes
// as a result with its key and [ErrCorrupt]. Only ordering holds the results in memory.
func (k byKey) Query(ctx context.Context, q query.Query) (query.Results, error) {
	if datastore.NewKey(q.Prefix).String() != "/" { // no key is nested
		return query.ResultsWithEntries(q, nil), nil
	}
	ctx, cancel := context.WithCancel(ctx)
	c := &cursor{ctx: ctx, query: q, from: k, pages: make(chan []listed, pagesAhead)}
	var overlay map[string]int64
	if batch, ok := k.target.(*Batch); ok {
		overlay, c.listErr = batch.sizes()
	}
	go func() {
		defer close(c.pages)
		if c.listErr == nil {
			c.listErr = c.list(overlay)
		}
	}()
	return query.NaiveQueryApply(q, query.ResultsFromIterator(q, query.Iterator{
		Next: c.next,
		Close: func() error {
			cancel()
			for range c.pages { // until the lister has ended
			}
			return nil
		},
	})), nil
}

func (c *cursor) list(overlay map[string]int64) error {
	var own []listed
	for key, size := range overlay {
		if size != deleted {
			own = append(own, listed{"/" + key, size})
		}
	}
	if err := c.send(own); err != nil {
		return err
	}
	l := listing{store: c.from.store, onceSince: time.Now(), withInfo: c.query.KeysOnly && c.query.ReturnsSizes}
	for page, err := range l.pages(c.ctx) {
		if err != nil {
			return err
		}
		keys, err := c.keysIn(l, page)
		if err != nil {
			return err
		}
		if len(overlay) > 0 {
			keys = slices.DeleteFunc(keys, func(found listed) bool {
				_, inBatch := overlay[found.key[1:]]
				return inBatch
			})
		}
		if err := c.send(keys); err != nil {
			return err
		}
	}
	return nil
}

func (c *cursor) send(keys []listed) error {
	select {
	case c.pages <- keys:
		return nil
	case <-c.ctx.Done():
		return c.ctx.Err()
	case <-c.from.store.closed.Done():
		return ErrClosed
	}
}

func (c *cursor) keysIn(l listing, page backend.Page) ([]listed, error) {
	var (
		keys = make([]listed, 0, len(page.Entries))
		text strings.Builder // the keys are cut from one allocation
		buf  = make([]byte, 0, hashBufferSize)
	)
	text.Grow(len(page.Entries) * usualKeyLength)
	_, err := l.eachIn(c.ctx, page, func(id layout.ID, _ *backend.Page, entry backend.Entry) bool {
		start := text.Len()
		text.WriteByte('/')
		text.Write(id.AppendKey(buf))
		key := listed{text.String()[start:], sizeUnknown}
		if entry.Info != nil {
			key.size = entry.Info.Size
		}
		keys = append(keys, key)
		return true
	})
	return keys, err
}

func (c *cursor) next() (query.Result, bool) {
	for !c.ended {
		if err := c.ctx.Err(); err != nil {
			c.ended = true
			return query.Result{Error: err}, true
		}
		if len(c.page) == 0 {
			var more bool
			if c.page, more = <-c.pages; !more {
				c.ended = true
				return query.Result{Error: c.listErr}, c.listErr != nil
			}
			continue
		}
		result := c.resolve(c.page[0])
		c.page = c.page[1:]
		if result.Error == nil || !errors.Is(result.Error, ErrNotFound) { // else deleted since it was listed
			return result, true
		}
	}
	return query.Result{}, false
}

func (c *cursor) resolve(l listed) (result query.Result) {
	result.Key, result.Size = l.key, sizeUnknown
	switch {
	case !c.query.KeysOnly:
		if result.Value, result.Error = c.from.Get(c.ctx, datastore.RawKey(l.key)); result.Error == nil {
			result.Size = len(result.Value)
		}
	case c.query.ReturnsSizes:
		result.Size, result.Error = intSize(l.size, nil)
	}
	return result
}
