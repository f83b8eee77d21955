package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"
)

// renewal says when and how an upload in parts is copied onto itself.
type renewal struct {
	// after is how old a new object may look.
	after time.Duration
	// maxCopy is the most that is copied in one request.
	maxCopy int64
}

// The server's times are in whole seconds. Amazon copies up to 5 GiB at once, but
// parallel parts are quicker, and a copy too is dated from its start.
var defaultRenewal = renewal{after: 2 * time.Second, maxCopy: 1 << 30}

var (
	// errCopyFailed is a reply that began with 200, before the server knew better. It counts as cut short.
	errCopyFailed = fmt.Errorf("the server did not finish a copy: %w", io.ErrUnexpectedEOF)
	errReplaced   = errors.New("a later put has replaced the object")
)

// renew gives a fresh time to the object of a slow upload. Amazon dates that from
// its start, so a collector could take it for old as soon as it appears.
func (b *Backend) renew(ctx context.Context, path string, upload minio.PutObjectOptions) error {
	old, err := b.statUpload(ctx, path, upload)
	if err == nil {
		age := time.Since(old.LastModified) + time.Duration(b.transport.lead.Load())
		if age <= b.renewal.after {
			return nil
		}
		err = b.copyOntoItself(ctx, path, old.Size, upload)
	}
	switch {
	case hasStatus(err, http.StatusNotFound):
		return errors.New("it was deleted while it was being put; put it again")
	case errors.Is(err, errReplaced), hasStatus(err, http.StatusNotImplemented):
		return nil
	case err == nil && old.VersionID != "" && old.VersionID != "null":
		b.dropVersion(ctx, path, old.VersionID)
	}
	return err
}

// dropVersion deletes a version that is no longer current; a server may have made
// the copy in place. It may fail: not every writer may delete a version, and one
// that stays costs only money.
func (b *Backend) dropVersion(ctx context.Context, path, id string) {
	if current, err := b.head(ctx, path); err == nil && current.VersionID != "" && current.VersionID != id {
		_ = b.delete(ctx, []minio.ObjectInfo{{Key: b.key(path), VersionID: id}})
	}
}

func (b *Backend) copyOntoItself(ctx context.Context, path string, size int64, original minio.PutObjectOptions) error {
	bucket, key, upload := b.url.Bucket, b.key(path), markedUpload()
	request := func(attempt func() (etag string, err error)) (etag string, err error) {
		err = b.request(ctx, func() (err error) {
			if etag, err = attempt(); err == nil && etag == "" {
				return errCopyFailed
			}
			return err
		})
		return etag, err
	}
	if size <= b.renewal.maxCopy {
		_, err := request(func() (string, error) {
			copied, err := b.client.Client.CopyObject(ctx,
				minio.CopyDestOptions{Bucket: bucket, Object: key, ReplaceMetadata: true, UserMetadata: upload.UserMetadata},
				minio.CopySrcOptions{Bucket: bucket, Object: key})
			return copied.ETag, err
		})
		return err
	}
	return b.assemble(ctx, path, size, upload, minio.PutObjectOptions{}, func(p part) (string, error) {
		etag, err := request(func() (string, error) {
			copied, err := b.client.CopyObjectPart(ctx, bucket, key, bucket, key, p.upload, p.number, p.start, p.size, nil)
			return copied.ETag, err
		})
		if err == nil { // parts of two values must not be mixed, and servers disagree on conditions for a copy
			_, err = b.statUpload(ctx, path, original)
		}
		return etag, err
	})
}
