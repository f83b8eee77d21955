package parallel_test

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/caslfs/flatfs/internal/parallel"
)

var loops = map[string]func(n, workers int, do func(int) error) error{"Each": parallel.Each, "Apart": parallel.Apart}

func TestEveryIndexIsDoneOnce(t *testing.T) {
	for name, loop := range loops {
		for n := range 70 {
			for workers := 1; workers <= 17; workers++ {
				calls := make([]atomic.Int64, n)
				if err := loop(n, workers, func(i int) error { calls[i].Add(1); return nil }); err != nil {
					t.Fatal(err)
				}
				for i := range calls {
					if got := calls[i].Load(); got != 1 {
						t.Fatalf("%s(%d, %d) did %d %d times", name, n, workers, i, got)
					}
				}
			}
		}
	}
}

func TestNothingStartsAfterAFailure(t *testing.T) {
	const workers = 4
	failure := errors.New("failed")
	for name, loop := range loops {
		var calls atomic.Int64
		err := loop(1000, workers, func(int) error { calls.Add(1); return failure })
		if !errors.Is(err, failure) || calls.Load() > workers {
			t.Errorf("%s gave %v after %d calls", name, err, calls.Load())
		}
	}
}
