package s3

import "time"

// SetRenewal changes when and how an upload in parts is copied onto itself.
func (b *Backend) SetRenewal(after time.Duration, maxCopy int64) { b.renewal = renewal{after, maxCopy} }
