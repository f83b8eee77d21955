package s3

import (
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestPausesDoubleUpToALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &Backend{config: Config{Attempts: 100}}
		var pauses []time.Duration
		last := time.Now()
		err := b.retry(t.Context(), func() error {
			pauses, last = append(pauses, time.Since(last)), time.Now()
			return io.ErrUnexpectedEOF
		})
		if !errors.Is(err, io.ErrUnexpectedEOF) || len(pauses) != 100 {
			t.Fatalf("got %v after %d attempts", err, len(pauses))
		}
		limit, longest := 200*time.Millisecond, time.Duration(0)
		for i, pause := range pauses[1:] {
			if pause > limit {
				t.Errorf("pause %d took %v, over its limit of %v", i+1, pause, limit)
			}
			limit, longest = min(2*limit, 10*time.Second), max(longest, pause)
		}
		if longest < 5*time.Second {
			t.Errorf("the longest pause took %v", longest)
		}
	})
}
