// Package parallel spreads a loop over a few goroutines.
package parallel

import (
	"sync"
	"sync/atomic"
)

// Each calls do(0) to do(n-1) on at most workers goroutines, the caller's
// among them. It starts nothing new after the first error, which it returns.
func Each(n, workers int, do func(i int) error) error {
	if n == 1 {
		return do(0)
	}
	var (
		next    atomic.Int64
		failure atomic.Pointer[error]
		group   sync.WaitGroup
	)
	work := func() {
		for failure.Load() == nil {
			i := int(next.Add(1)) - 1
			if i >= n {
				return
			}
			if err := do(i); err != nil {
				failure.CompareAndSwap(nil, &err)
			}
		}
	}
	for range min(n, workers) - 1 {
		group.Go(work)
	}
	work()
	group.Wait()
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}
