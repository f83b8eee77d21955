package dag

import (
	"context"
	"slices"
	"sync"
)

const (
	// minLookahead keeps workers busy while one block is being used.
	minLookahead = 16
	// maxBuried bounds what was loaded ahead and then had children put before it.
	maxBuried = 128
)

// traversal goes through a tree depth first, on a stack of its own. Items are
// visited one at a time and in order, while workers load the next ones.
type traversal[Item, Loaded any] struct {
	workers int
	// load is called concurrently.
	load func(context.Context, Item) Loaded
	// visit returns the item's children.
	visit func(Item, Loaded) ([]Item, error)

	// The rest may be nil.

	// cheap items are not worth handing to a worker.
	cheap func(Item) bool
	// skip drops an item. Once true for an item, it stays true.
	skip func(Item) bool
	// release is called on everything loaded, visited or not.
	release func(Loaded)
}

// loading is an item that was handed to the workers.
type loading[Item, Loaded any] struct {
	item   Item
	result Loaded
	done   sync.WaitGroup
}

type stackEntry[Item, Loaded any] struct {
	item       Item
	considered bool
	ahead      *loading[Item, Loaded]
}

func holds[Item any](test func(Item) bool, item Item) bool { return test != nil && test(item) }

func (t traversal[Item, Loaded]) run(ctx context.Context, roots []Item) error {
	ctx, cancel := context.WithCancel(ctx)
	r := traversalRun[Item, Loaded]{traversal: t, lookahead: max(t.workers, minLookahead)}
	defer r.stop()
	defer cancel()
	for r.push(roots); len(r.stack) > 0; {
		if err := ctx.Err(); err != nil {
			return err
		}
		top := r.stack[len(r.stack)-1]
		r.stack = slices.Delete(r.stack, len(r.stack)-1, len(r.stack))
		if holds(t.skip, top.item) {
			r.drop(top)
			continue
		}
		r.loadAhead(ctx)
		var loaded Loaded
		if top.ahead != nil {
			loaded = r.await(top.ahead)
		} else {
			loaded = t.load(ctx, top.item)
		}
		children, err := t.visit(top.item, loaded)
		if t.release != nil {
			t.release(loaded)
		}
		if err != nil {
			return err
		}
		r.push(children)
	}
	return ctx.Err()
}

type traversalRun[Item, Loaded any] struct {
	traversal[Item, Loaded]
	lookahead int
	stack     []stackEntry[Item, Loaded]
	// queue is nil until there is something to load ahead, as for most small files.
	queue   chan *loading[Item, Loaded]
	started int // workers
	held    int // entries on the stack that were handed to them
}

func (r *traversalRun[Item, Loaded]) push(items []Item) {
	for _, item := range slices.Backward(items) {
		if !holds(r.skip, item) {
			r.stack = append(r.stack, stackEntry[Item, Loaded]{item: item})
		}
	}
}

func (r *traversalRun[Item, Loaded]) loadAhead(ctx context.Context) {
	for i := len(r.stack) - 1; i >= max(0, len(r.stack)-r.lookahead) && r.held < r.lookahead+maxBuried; i-- {
		entry := &r.stack[i]
		if entry.considered {
			continue
		}
		entry.considered = true
		if holds(r.cheap, entry.item) || holds(r.skip, entry.item) {
			continue
		}
		if r.queue == nil {
			r.queue = make(chan *loading[Item, Loaded], r.lookahead+maxBuried)
		}
		if r.started < max(r.workers, 1) {
			r.started++
			go r.work(ctx)
		}
		entry.ahead = &loading[Item, Loaded]{item: entry.item}
		entry.ahead.done.Add(1)
		r.held++
		r.queue <- entry.ahead
	}
}

func (r *traversalRun[Item, Loaded]) work(ctx context.Context) {
	for job := range r.queue {
		job.result = r.load(ctx, job.item)
		job.done.Done()
	}
}

func (r *traversalRun[Item, Loaded]) await(job *loading[Item, Loaded]) Loaded {
	job.done.Wait()
	r.held--
	return job.result
}

func (r *traversalRun[Item, Loaded]) drop(entry stackEntry[Item, Loaded]) {
	if entry.ahead == nil {
		return
	}
	if loaded := r.await(entry.ahead); r.release != nil {
		r.release(loaded)
	}
}

// stop returns once no load is running.
func (r *traversalRun[Item, Loaded]) stop() {
	for _, entry := range r.stack {
		r.drop(entry)
	}
	if r.queue != nil {
		close(r.queue)
	}
}
