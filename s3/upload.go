package s3

import (
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"io"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/caslfs/flatfs/internal/parallel"
)

const (
	// partSize is the most that is sent, and so sent again, in one request. It
	// grows for a blob that would need more than S3's maxParts.
	partSize = 16 << 20
	maxParts = 10_000
	// abortTimeout is how long a failed or interrupted upload may take to clean up.
	abortTimeout = 10 * time.Second
	// uploadField is the metadata that holds the mark of markedUpload.
	uploadField = "Upload"
)

// upload makes an object in one request or, if it is large, in parts.
func (b *Backend) upload(ctx context.Context, path string, value *io.SectionReader, condition minio.PutObjectOptions) error {
	if value.Size() > partSize {
		return b.putInParts(ctx, path, value, condition)
	}
	return b.put(ctx, path, value, condition)
}

// send makes a request whose body is value. The server refuses a body that does
// not match the Content-MD5, so bytes that are damaged on the way get no name.
// That header is signed, which makes a second hash for the signature needless.
func (b *Backend) send(ctx context.Context, value *io.SectionReader, attempt func(body io.Reader, md5Base64 string) error) error {
	fromStart := func() io.Reader { return io.NewSectionReader(value, 0, value.Size()) }
	var sum string
	return b.request(ctx, func() error {
		if sum == "" {
			hasher := md5.New()
			if _, err := io.CopyN(hasher, fromStart(), value.Size()); err != nil {
				return spoolError{err}
			}
			sum = base64.StdEncoding.EncodeToString(hasher.Sum(nil))
		}
		return attempt(fromStart(), sum)
	})
}

func (b *Backend) put(ctx context.Context, path string, value *io.SectionReader, opts minio.PutObjectOptions) error {
	opts.DisableContentSha256 = true
	return b.send(ctx, value, func(body io.Reader, sum string) error {
		_, err := b.client.PutObject(ctx, b.url.Bucket, b.key(path), body, value.Size(), sum, "", opts)
		return err
	})
}

func (b *Backend) putInParts(ctx context.Context, path string, value *io.SectionReader, condition minio.PutObjectOptions) error {
	began := time.Now().Round(0) // by the wall clock, which runs on while the machine sleeps
	err := b.assemble(ctx, path, value.Size(), condition, func(p part) (etag string, err error) {
		err = b.send(ctx, io.NewSectionReader(value, p.start, p.size), func(body io.Reader, sum string) error {
			sent, err := b.client.PutObjectPart(ctx, b.url.Bucket, b.key(path), p.upload, p.number, body, p.size,
				minio.PutObjectPartOptions{Md5Base64: sum, DisableContentSha256: true})
			etag = sent.ETag
			return err
		})
		return etag, err
	})
	if err != nil || time.Since(began) <= b.renewal.after {
		return err
	}
	return b.renew(ctx, path)
}

// part is one range of an upload.
type part struct {
	upload      string
	number      int
	start, size int64
}

// assemble makes an object of total bytes from parts, which fill sends in parallel.
func (b *Backend) assemble(ctx context.Context, path string, total int64, condition minio.PutObjectOptions, fill func(part) (etag string, err error)) error {
	bucket, key, opts := b.url.Bucket, b.key(path), markedUpload()
	var id string
	// Not cut short by ctx: an upload whose ID is not known cannot be aborted.
	err := b.request(ctx, func() (err error) {
		id, err = b.client.NewMultipartUpload(context.WithoutCancel(ctx), bucket, key, opts)
		return err
	})
	if err != nil {
		return err
	}
	size := max(partSize, total/maxParts+1)
	parts := make([]minio.CompletePart, (total+size-1)/size)
	err = parallel.Each(len(parts), b.config.Concurrency, func(i int) error {
		start := int64(i) * size
		etag, err := fill(part{id, i + 1, start, min(size, total-start)})
		parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: etag}
		return err
	})
	if err == nil {
		err = b.request(ctx, func() error {
			_, err := b.client.CompleteMultipartUpload(ctx, bucket, key, id, parts, condition)
			return err
		})
	}
	if hasStatus(err, http.StatusNotFound) { // an attempt whose reply was lost may have completed it
		if ours, _ := b.cameFrom(ctx, path, opts); ours {
			return nil
		}
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		_ = b.retry(ctx, func() error { return b.client.AbortMultipartUpload(ctx, bucket, key, id) })
	}
	return err
}

// markedUpload gives an upload a random mark, so that after a lost reply cameFrom
// can tell whether it took effect.
func markedUpload() minio.PutObjectOptions {
	return minio.PutObjectOptions{UserMetadata: map[string]string{uploadField: rand.Text()}}
}

// cameFrom says whether the object at path has an upload's mark.
func (b *Backend) cameFrom(ctx context.Context, path string, upload minio.PutObjectOptions) (bool, error) {
	object, err := b.head(ctx, path)
	if hasStatus(err, http.StatusNotFound) {
		return false, nil
	}
	return err == nil && object.UserMetadata[uploadField] == upload.UserMetadata[uploadField], err
}

func (b *Backend) head(ctx context.Context, path string) (object minio.ObjectInfo, err error) {
	err = b.request(ctx, func() (err error) {
		object, err = b.client.StatObject(ctx, b.url.Bucket, b.key(path), minio.StatObjectOptions{})
		return err
	})
	return object, err
}
