package links

import (
	"context"
	"slices"
	"sync"
)

const (
	// minLookahead is how many items are loaded ahead, unless there are more workers.
	minLookahead = 16
	// maxDeferred limits the items that were loaded ahead and must then wait, because
	// the children of an earlier item come first.
	maxDeferred = 128
)

// Traversal goes through a tree depth first, without recursion. Items are visited
// one at a time and in order, while workers load the next ones. Only Load is called
// from other goroutines than the caller's.
type Traversal[Item, Value any] struct {
	Workers int
	Load    func(context.Context, Item) (Value, error)
	// Visit gets what Load returned, and returns the item's children.
	Visit func(Item, Value, error) ([]Item, error)

	// Skip, if set, drops an item. Once true of an item, it must stay true.
	Skip func(Item) bool
	// NoLoad, if set, picks the items that can be visited with the zero Value.
	NoLoad func(Item) bool
	// Release, if set, is called on every Value, visited or not.
	Release func(Value)
}

// Run visits the roots and all that is below them, until Visit returns an error.
func (t Traversal[Item, Value]) Run(ctx context.Context, roots []Item) error {
	ctx, cancel := context.WithCancel(ctx)
	r := run[Item, Value]{Traversal: t, lookahead: max(t.Workers, minLookahead)}
	defer r.stop()
	defer cancel()
	for r.push(roots); len(r.stack) > 0 && ctx.Err() == nil; {
		top := r.stack[len(r.stack)-1]
		r.stack = slices.Delete(r.stack, len(r.stack)-1, len(r.stack))
		if holds(t.Skip, top.item) {
			r.drop(top)
			continue
		}
		r.loadAhead(ctx)
		value, err := r.load(ctx, top)
		children, err := t.Visit(top.item, value, err)
		if r.release(value); err != nil {
			return err
		}
		r.push(children)
	}
	return ctx.Err()
}

func holds[Item any](test func(Item) bool, item Item) bool { return test != nil && test(item) }

// run is the state of one call of Run.
type run[Item, Value any] struct {
	Traversal[Item, Value]
	lookahead int
	stack     []stackEntry[Item, Value]
	// queue is nil until there is something to load ahead, as for most small files.
	queue   chan *job[Item, Value]
	workers int // that were started
	jobs    int // whose results have not been taken
}

type stackEntry[Item, Value any] struct {
	item Item
	// considered is set once loadAhead has decided whether the item gets a job.
	considered bool
	job        *job[Item, Value]
}

// job is an item that was handed to the workers.
type job[Item, Value any] struct {
	item  Item
	value Value
	err   error
	done  sync.WaitGroup
}

func (r *run[Item, Value]) push(items []Item) {
	for _, item := range slices.Backward(items) {
		if !holds(r.Skip, item) {
			r.stack = append(r.stack, stackEntry[Item, Value]{item: item})
		}
	}
}

// loadAhead hands the items near the top of the stack to the workers.
func (r *run[Item, Value]) loadAhead(ctx context.Context) {
	for i := len(r.stack) - 1; i >= max(0, len(r.stack)-r.lookahead) && r.jobs < r.lookahead+maxDeferred; i-- {
		entry := &r.stack[i]
		if entry.considered {
			continue
		}
		if entry.considered = true; holds(r.NoLoad, entry.item) || holds(r.Skip, entry.item) {
			continue
		}
		if r.queue == nil {
			r.queue = make(chan *job[Item, Value], r.lookahead+maxDeferred)
		}
		if r.workers < max(r.Workers, 1) {
			r.workers++
			go r.work(ctx)
		}
		entry.job = &job[Item, Value]{item: entry.item}
		entry.job.done.Add(1)
		r.jobs++
		r.queue <- entry.job
	}
}

func (r *run[Item, Value]) work(ctx context.Context) {
	for job := range r.queue {
		job.value, job.err = r.Load(ctx, job.item)
		job.done.Done()
	}
}

// load waits for the entry's job or, if it has none, loads the item now.
func (r *run[Item, Value]) load(ctx context.Context, entry stackEntry[Item, Value]) (zero Value, _ error) {
	switch {
	case entry.job != nil:
		entry.job.done.Wait()
		r.jobs--
		return entry.job.value, entry.job.err
	case holds(r.NoLoad, entry.item):
		return zero, nil
	}
	return r.Load(ctx, entry.item)
}

func (r *run[Item, Value]) release(value Value) {
	if r.Release != nil {
		r.Release(value)
	}
}

// drop releases what was loaded ahead for an entry that will not be visited.
func (r *run[Item, Value]) drop(entry stackEntry[Item, Value]) {
	if entry.job != nil {
		entry.job.done.Wait()
		r.jobs--
		r.release(entry.job.value)
	}
}

// stop returns once no load is running.
func (r *run[Item, Value]) stop() {
	for _, entry := range r.stack {
		r.drop(entry)
	}
	if r.queue != nil {
		close(r.queue)
	}
}
