package s3

import (
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
)

// ShortenPauses makes retries quick until a test ends.
func ShortenPauses(t *testing.T) {
	ours, minios := firstPause, minio.DefaultRetryUnit // minio-go pauses even after its only attempt
	firstPause, minio.DefaultRetryUnit = 10*time.Millisecond, time.Millisecond
	t.Cleanup(func() { firstPause, minio.DefaultRetryUnit = ours, minios })
}

// SetRenewal changes when and how an upload in parts is copied onto itself.
func (b *Backend) SetRenewal(after time.Duration, maxCopy int64) { b.renewal = renewal{after, maxCopy} }
