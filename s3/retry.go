package s3

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// The longest pause between attempts doubles from firstPause, which tests shorten, to maxPause.
var firstPause = 200 * time.Millisecond

const maxPause = 10 * time.Second

// retry repeats an attempt that fails with a retryable error, up to [Config.Attempts] times.
func (b *Backend) retry(ctx context.Context, attempt func() error) error {
	pause := firstPause
	for tried := 1; ; tried++ {
		err := attempt()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case !retryable(err):
			return err
		case tried == b.config.Attempts:
			return exhausted{err, tried}
		}
		select {
		case <-time.After(rand.N(pause)): // at random, so that throttled workers spread out
			pause = min(2*pause, maxPause)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// request is retry within the limit on concurrency.
func (b *Backend) request(ctx context.Context, attempt func() error) error {
	select {
	case b.slots <- struct{}{}:
		defer func() { <-b.slots }()
		return b.retry(ctx, attempt)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// exhausted is the last failure of a request that ran out of attempts.
type exhausted struct {
	error
	attempts int
}

func (e exhausted) Unwrap() error { return e.error }

func attemptsNote(err error) string {
	if e, ok := errors.AsType[exhausted](err); ok && e.attempts > 1 {
		return fmt.Sprintf(" (tried %d times)", e.attempts)
	}
	return ""
}

// recent remembers when something last happened.
type recent struct{ at atomic.Pointer[time.Time] }

func (r *recent) mark() { r.at.Store(new(time.Now())) }

func (r *recent) within(period time.Duration) bool {
	at := r.at.Load()
	return at != nil && time.Since(*at) < period
}
