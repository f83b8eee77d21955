// Package ctxio ends a long read when its context does.
package ctxio

import (
	"context"
	"io"
)

// Reader checks ctx before each read of r. It does not interrupt one that blocks.
func Reader(ctx context.Context, r io.Reader) io.Reader { return reader{ctx, r} }

type reader struct {
	ctx context.Context
	r   io.Reader
}

func (c reader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}
