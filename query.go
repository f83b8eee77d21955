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
	store *Store
	reads reads

	pages chan []listed
	// listErr is set before pages is closed.
	listErr error
	page    []listed
	ended   bool
}

// runQuery answers from the store as the batch, if any, would leave it.
func runQuery(ctx context.Context, s *Store, q query.Query, batch *Batch) query.Results {
	if datastore.NewKey(q.Prefix).String() != "/" { // no key is nested
		return query.ResultsWithEntries(q, nil)
	}
	ctx, cancel := context.WithCancel(ctx)
	c := &cursor{ctx: ctx, query: q, store: s, reads: reads{s.namer, s}, pages: make(chan []listed, pagesAhead)}
	var overlay map[string]int64
	if batch != nil {
		c.reads.source = batch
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
	}))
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
	began := time.Now()
	for page, err := range c.store.pages(c.ctx, c.query.KeysOnly && c.query.ReturnsSizes) {
		if err != nil {
			return err
		}
		keys, err := c.keysIn(began, page)
		if err != nil {
			return err
		}
		if len(overlay) > 0 {
			keys = slices.DeleteFunc(keys, func(l listed) bool {
				_, inBatch := overlay[l.key[1:]]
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
	case <-c.store.closed.Done():
		return ErrClosed
	}
}

func (c *cursor) keysIn(began time.Time, page backend.Page) ([]listed, error) {
	var (
		keys = make([]listed, 0, len(page.Entries))
		text strings.Builder // the keys are cut from one allocation
		buf  = make([]byte, 0, hashBufferSize)
	)
	text.Grow(len(page.Entries) * usualKeyLength)
	err := c.store.eachBlockIn(c.ctx, began, page, func(id layout.ID, entry backend.Entry) {
		start := text.Len()
		text.WriteByte('/')
		text.Write(id.AppendKey(buf))
		key := listed{text.String()[start:], sizeUnknown}
		if entry.Info != nil {
			key.size = entry.Info.Size
		}
		keys = append(keys, key)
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
		if result.Value, result.Error = c.reads.Get(c.ctx, datastore.RawKey(l.key)); result.Error == nil {
			result.Size = len(result.Value)
		}
	case c.query.ReturnsSizes:
		result.Size, result.Error = intSize(l.size, nil)
	}
	return result
}
