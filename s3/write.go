package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/parallel"
)

const (
	// partSize is the most that is sent, and so sent again, in one request. It
	// grows for a blob that would need more than S3's maxParts.
	partSize = 16 << 20
	maxParts = 10_000
	// abortTimeout is how long a failed or interrupted upload may take to clean up.
	abortTimeout = 10 * time.Second
	// uploadField is metadata by which an upload knows its own object.
	uploadField = "Upload"
)

// Write implements [backend.Backend]. Each name is a separate upload, and is durable at once.
func (b *Backend) Write(ctx context.Context, writes []backend.Write, _ backend.Durability) error {
	if err := b.enterToChange(); err != nil {
		return err
	}
	defer b.leave()
	if len(writes) == 1 && writes[0].IfExists == backend.Fail {
		return b.create(ctx, writes[0].Paths[0], writes[0].Data)
	}
	type upload struct {
		path      string
		value     *io.SectionReader
		noReplace bool
	}
	uploads := make([]upload, 0, len(writes))
	for _, write := range writes {
		value := inMemory(write.Data)
		if write.Staged != nil {
			spooled, ok := write.Staged.(*staged)
			if !ok {
				return errors.New("the value was staged by another back end")
			}
			value = spooled.value
		}
		for _, path := range write.Paths {
			uploads = append(uploads, upload{path, value, write.IfExists == backend.FailIfDifferent})
		}
	}
	return parallel.Each(len(uploads), b.config.Concurrency, func(i int) error {
		path, value := uploads[i].path, uploads[i].value
		put := b.put
		if value.Size() > partSize {
			put = b.putInParts
		}
		var condition minio.PutObjectOptions
		if uploads[i].noReplace {
			condition.SetMatchETagExcept("*")
		}
		err := put(ctx, path, value, condition)
		if uploads[i].noReplace && hasStatus(err, http.StatusPreconditionFailed) {
			if err := b.holds(ctx, path, value); err != nil {
				return err
			}
			err = put(ctx, path, value, minio.PutObjectOptions{}) // which renews it
		}
		return b.explain("write", path, err)
	})
}

// holds fails with [backend.ErrExists] if an object has other bytes than value.
func (b *Backend) holds(ctx context.Context, path string, value *io.SectionReader) error {
	theirs, err := block.FingerprintOfFile(ctx, b, path)
	if errors.Is(err, backend.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	ours, err := block.FingerprintOf(io.NewSectionReader(value, 0, value.Size()))
	if err == nil && ours != theirs {
		return fmt.Errorf("%s: %w", b.Location(path), backend.ErrExists)
	}
	return err
}

func inMemory(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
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
	began, upload := time.Now().Round(0), markedUpload() // by the wall clock, which runs on while the machine sleeps
	err := b.assemble(ctx, path, value.Size(), upload, condition, func(p part) (etag string, err error) {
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
	return b.renew(ctx, path, upload)
}

// part is one range of an upload.
type part struct {
	upload      string
	number      int
	start, size int64
}

// assemble makes an object of total bytes from parts, which fill sends in parallel.
func (b *Backend) assemble(ctx context.Context, path string, total int64, opts, condition minio.PutObjectOptions, fill func(part) (etag string, err error)) error {
	bucket, key := b.url.Bucket, b.key(path)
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
	if hasStatus(err, http.StatusNotFound) { // no such upload, as it may be complete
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

// create writes an object that must not exist yet, with If-None-Match.
func (b *Backend) create(ctx context.Context, path string, data []byte) error {
	taken := fmt.Errorf("%s: %w", b.Location(path), backend.ErrExists)
	// Some servers ignore the condition. There, this look still saves all but a tie.
	if _, err := b.Stat(ctx, path); err == nil {
		return taken
	} else if !errors.Is(err, backend.ErrNotFound) {
		return err
	}
	opts := markedUpload()
	opts.SetMatchETagExcept("*")
	err := b.put(ctx, path, inMemory(data), opts)
	if hasStatus(err, http.StatusPreconditionFailed) {
		var ours bool
		if ours, err = b.cameFrom(ctx, path, opts); err == nil && !ours {
			return taken
		}
	}
	return b.explain("create", path, err)
}

// markedUpload marks an upload that cannot simply be repeated, for cameFrom.
func markedUpload() minio.PutObjectOptions {
	return minio.PutObjectOptions{UserMetadata: map[string]string{uploadField: rand.Text()}}
}

// cameFrom says whether an object is from an earlier attempt, whose reply was lost.
func (b *Backend) cameFrom(ctx context.Context, path string, upload minio.PutObjectOptions) (ours bool, err error) {
	if _, err = b.statUpload(ctx, path, upload); errors.Is(err, errReplaced) || hasStatus(err, http.StatusNotFound) {
		return false, nil
	}
	return err == nil, err
}

// statUpload describes an upload's object, or fails with errReplaced if another has its name.
func (b *Backend) statUpload(ctx context.Context, path string, upload minio.PutObjectOptions) (minio.ObjectInfo, error) {
	object, err := b.head(ctx, path)
	if err == nil && object.UserMetadata[uploadField] != upload.UserMetadata[uploadField] {
		err = errReplaced
	}
	return object, err
}

func (b *Backend) head(ctx context.Context, path string) (object minio.ObjectInfo, err error) {
	err = b.request(ctx, func() (err error) {
		object, err = b.client.StatObject(ctx, b.url.Bucket, b.key(path), minio.StatObjectOptions{})
		return err
	})
	return object, err
}
