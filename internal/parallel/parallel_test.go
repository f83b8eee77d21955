package parallel_test

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/caslfs/flatfs/internal/parallel"
)

func TestEveryIndexIsDoneOnce(t *testing.T) {
	for n := range 70 {
		for workers := 1; workers <= 17; workers++ {
			calls := make([]atomic.Int64, n)
			if err := parallel.Each(n, workers, func(i int) error { calls[i].Add(1); return nil }); err != nil {
				t.Fatal(err)
			}
			for i := range calls {
				if got := calls[i].Load(); got != 1 {
					t.Fatalf("Each(%d, %d) did %d %d times", n, workers, i, got)
				}
			}
		}
	}
}

func TestNothingStartsAfterAFailure(t *testing.T) {
	const workers = 4
	failure := errors.New("failed")
	var calls atomic.Int64
	err := parallel.Each(1000, workers, func(int) error { calls.Add(1); return failure })
	if !errors.Is(err, failure) || calls.Load() > workers {
		t.Errorf("got %v after %d calls", err, calls.Load())
	}
}
