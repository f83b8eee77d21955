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
	// after is the age beyond which a new object is renewed.
	after time.Duration
	// maxCopy is the most that is copied in one request.
	maxCopy int64
}

// An age of 2 s allows for the server's times, which are in whole seconds. Amazon
// copies up to 5 GiB at once, but a copy too is dated from its start, and parallel
// parts are quicker.
var defaultRenewal = renewal{after: 2 * time.Second, maxCopy: 1 << 30}

var (
	// errCopyFailed is a copy that failed after its status 200 was sent. It is retried like a cut reply.
	errCopyFailed = fmt.Errorf("the server did not finish a copy: %w", io.ErrUnexpectedEOF)
	errReplaced   = errors.New("a later put has replaced the object")
)

// renew gives a fresh time to the object of a slow upload. Amazon dates that from
// its start, so a collector could take it for old as soon as it appears.
//
// The object need not be the upload's own. Amazon lets the put that began last
// win, and that one may have ended long ago.
func (b *Backend) renew(ctx context.Context, path string) error {
	old, err := b.head(ctx, path)
	if err == nil {
		age := time.Since(old.LastModified) + b.transport.clockOffset()
		if age <= b.renewal.after {
			return nil
		}
		err = b.copyOntoItself(ctx, path, old)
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

// dropVersion deletes a version unless it is still current, as it is on a server
// that copies in place. Failure is ignored: not every writer may delete a version,
// and one that stays only takes space.
func (b *Backend) dropVersion(ctx context.Context, path, id string) {
	if current, err := b.head(ctx, path); err == nil && current.VersionID != "" && current.VersionID != id {
		_ = b.delete(ctx, []minio.ObjectInfo{{Key: b.key(path), VersionID: id}})
	}
}

func (b *Backend) copyOntoItself(ctx context.Context, path string, old minio.ObjectInfo) error {
	bucket, key := b.url.Bucket, b.key(path)
	request := func(attempt func() (etag string, err error)) (etag string, err error) {
		err = b.request(ctx, func() (err error) {
			if etag, err = attempt(); err == nil && etag == "" {
				return errCopyFailed
			}
			return err
		})
		return etag, err
	}
	if old.Size <= b.renewal.maxCopy {
		_, err := request(func() (string, error) {
			copied, err := b.client.Client.CopyObject(ctx,
				minio.CopyDestOptions{Bucket: bucket, Object: key, ReplaceMetadata: true, UserMetadata: markedUpload().UserMetadata},
				minio.CopySrcOptions{Bucket: bucket, Object: key})
			return copied.ETag, err
		})
		return err
	}
	return b.assemble(ctx, path, old.Size, minio.PutObjectOptions{}, func(p part) (string, error) {
		etag, err := request(func() (string, error) {
			copied, err := b.client.CopyObjectPart(ctx, bucket, key, bucket, key, p.upload, p.number, p.start, p.size, nil)
			return copied.ETag, err
		})
		if err != nil {
			return "", err
		}
		// Parts of two values must not be mixed, and servers disagree on conditions for a copy.
		current, err := b.head(ctx, path)
		if err == nil && (current.ETag != old.ETag || current.UserMetadata[uploadField] != old.UserMetadata[uploadField]) {
			err = errReplaced
		}
		return etag, err
	})
}
