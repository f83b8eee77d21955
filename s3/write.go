package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/minio/minio-go/v7"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/parallel"
)

// Write implements [backend.Backend]. Each name is a separate upload, and is durable at once.
func (b *Backend) Write(ctx context.Context, writes []backend.Write, _ backend.Durability) error {
	if err := b.enterToChange(); err != nil {
		return err
	}
	defer b.leave()
	var uploads []func() error
	for _, write := range writes {
		value := io.NewSectionReader(bytes.NewReader(write.Data), 0, int64(len(write.Data)))
		if write.Staged != nil {
			spooled, ok := write.Staged.(*staged)
			if !ok {
				return errors.New("the value was staged by another back end")
			}
			value = spooled.value
		}
		upload := b.replace
		switch write.IfExists {
		case backend.FailIfDifferent:
			upload = b.createOrRenew
		case backend.Fail:
			upload = b.create
		}
		for _, path := range write.Paths {
			uploads = append(uploads, func() error { return upload(ctx, path, value) })
		}
	}
	return parallel.Each(len(uploads), b.config.Concurrency, func(i int) error { return uploads[i]() })
}

func (b *Backend) replace(ctx context.Context, path string, value *io.SectionReader) error {
	return b.explain("write", path, b.upload(ctx, path, value, minio.PutObjectOptions{}))
}

// createOrRenew writes an object unless one with other bytes is there.
func (b *Backend) createOrRenew(ctx context.Context, path string, value *io.SectionReader) (err error) {
	var ifAbsent minio.PutObjectOptions
	ifAbsent.SetMatchETagExcept("*")
	for range b.config.Attempts {
		if err = b.upload(ctx, path, value, ifAbsent); !hasStatus(err, http.StatusPreconditionFailed) {
			break
		}
		// If the object has gone since, the next one there may differ, so the condition must stay.
		if err := b.wantSame(ctx, path, value); err == nil {
			return b.replace(ctx, path, value)
		} else if !errors.Is(err, backend.ErrNotFound) {
			return err
		}
	}
	return b.explain("write", path, err)
}

// wantSame fails with [backend.ErrExists] if an object has other bytes than value.
func (b *Backend) wantSame(ctx context.Context, path string, value *io.SectionReader) error {
	theirs, err := block.FingerprintOfFile(ctx, b, path)
	if err != nil {
		return err
	}
	ours, err := block.FingerprintOf(io.NewSectionReader(value, 0, value.Size()))
	if err == nil && ours != theirs {
		return b.taken(path)
	}
	return err
}

// create writes an object that must not exist yet, with If-None-Match.
func (b *Backend) create(ctx context.Context, path string, value *io.SectionReader) error {
	// Some servers ignore the condition. There, looking first protects against all but a simultaneous write.
	if _, err := b.Stat(ctx, path); err == nil {
		return b.taken(path)
	} else if !errors.Is(err, backend.ErrNotFound) {
		return err
	}
	opts := markedUpload()
	opts.SetMatchETagExcept("*")
	err := b.put(ctx, path, value, opts)
	if hasStatus(err, http.StatusPreconditionFailed) {
		var ours bool
		if ours, err = b.cameFrom(ctx, path, opts); err == nil && !ours {
			return b.taken(path)
		}
	}
	return b.explain("create", path, err)
}

func (b *Backend) taken(path string) error {
	return fmt.Errorf("%s: %w", b.Location(path), backend.ErrExists)
}
