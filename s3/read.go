package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strconv"

	"github.com/minio/minio-go/v7"

	"github.com/caslfs/flatfs/backend"
)

var errChanged = errors.New("the object was replaced or deleted while it was being read")

// object is the reply to a GET.
type object struct {
	io.ReadCloser
	// Info is of the whole object, whatever part the body holds.
	backend.Info
	etag string
	// offset is where in the object the body starts.
	offset int64
}

// get makes one attempt. The range and the ETag to insist on may be empty.
func (b *Backend) get(ctx context.Context, path, byteRange, etag string) (object, error) {
	var opts minio.GetObjectOptions
	if byteRange != "" {
		opts.Set("Range", "bytes="+byteRange)
	}
	if etag != "" {
		_ = opts.SetMatchETag(etag) // fails only if empty
	}
	body, info, header, err := b.client.GetObject(ctx, b.url.Bucket, b.key(path), opts)
	if err != nil {
		return object{}, err
	}
	found := object{ReadCloser: body, Info: backend.Info{Size: info.Size, ModTime: info.LastModified}, etag: info.ETag}
	if part := header.Get("Content-Range"); part != "" {
		if _, scanErr := fmt.Sscanf(part, "bytes %d-%d/%d", &found.offset, new(int64), &found.Size); scanErr != nil {
			err = fmt.Errorf("the server sent the range %.60q", part)
		}
	}
	switch {
	case info.Size < 0:
		err = errors.New("the server sent no Content-Length, so a cut reply would pass for a whole one")
	case info.Size == 0 && header.Get("ETag") == `""`: // how SeaweedFS answers for a directory
		err = backend.ErrNotFound
	}
	if err != nil {
		_ = body.Close()
		return object{}, err
	}
	return found, nil
}

// lookUp runs a request that reads an object, and makes its error.
func (b *Backend) lookUp(ctx context.Context, path string, attempt func() error) error {
	if err := b.enter(); err != nil {
		return err
	}
	defer b.leave()
	err := b.request(ctx, attempt)
	if absent(err) {
		return backend.ErrNotFound
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, backend.ErrTooLarge) {
		b.failedReads.mark()
	}
	return b.explain("read", path, err)
}

// Read implements [backend.Backend].
func (b *Backend) Read(ctx context.Context, path string, limit int64) (data []byte, err error) {
	err = b.lookUp(ctx, path, func() error {
		found, err := b.get(ctx, path, "", "")
		if err != nil {
			return err
		}
		defer func() { _ = found.Close() }()
		if found.Size > limit {
			return backend.ErrTooLarge
		}
		data = make([]byte, found.Size)
		_, err = io.ReadFull(found, data)
		return err
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

// Stat asks for the first byte. The reply to a HEAD has no body, and so cannot
// tell a missing object from a missing bucket.
func (b *Backend) Stat(ctx context.Context, path string) (info backend.Info, err error) {
	err = b.lookUp(ctx, path, func() error {
		found, err := b.get(ctx, path, "0-0", "")
		if hasStatus(err, http.StatusRequestedRangeNotSatisfiable) { // it is empty
			found, err = b.get(ctx, path, "", "")
		}
		if err != nil {
			return err
		}
		info = found.Info
		_, _ = found.Read(make([]byte, 1)) // so that the connection is kept
		_ = found.Close()
		return nil
	})
	return info, err
}

// Open implements [backend.Backend]. Reading on is part of the same request, and
// a seek costs one more. Should the object change, that one fails.
func (b *Backend) Open(ctx context.Context, path string) (backend.File, error) {
	f := &file{ctx: ctx, backend: b, path: path}
	err := b.lookUp(ctx, path, func() (err error) {
		f.stream, err = b.get(ctx, path, "", "")
		return err
	})
	if err != nil {
		return nil, err
	}
	return section{io.NewSectionReader(f, 0, f.stream.Size), f}, nil
}

// section is a [backend.File]. It hides ReadAt, which promises concurrent use.
type section struct {
	sizedSeeker
	io.Closer
}

type sizedSeeker interface {
	io.ReadSeeker
	Size() int64
}

// file reads an object through one reply for as long as it can, and takes up a
// broken one where it stopped.
type file struct {
	ctx     context.Context
	backend *Backend
	path    string
	// stream has no body between requests, and its offset follows the reading.
	stream object
	closed bool
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	if f.closed {
		return 0, fs.ErrClosed
	}
	for n < len(p) && err == nil {
		// Only attempts that bring nothing count towards the limit.
		err = f.backend.retry(f.ctx, func() error {
			if err := f.moveTo(offset + int64(n)); err != nil {
				return err
			}
			read, err := f.stream.Read(p[n:])
			n, f.stream.offset = n+read, f.stream.offset+int64(read)
			if err != nil {
				f.closeBody()
			}
			if read > 0 {
				return nil
			}
			return err
		})
	}
	return n, f.backend.explain("read", f.path, err)
}

func (f *file) moveTo(offset int64) error {
	if f.stream.ReadCloser != nil && f.stream.offset == offset {
		return nil
	}
	f.closeBody()
	if err := f.backend.alive(); err != nil {
		return err
	}
	next, err := f.backend.get(f.ctx, f.path, strconv.FormatInt(offset, 10)+"-", f.stream.etag)
	switch {
	case absent(err) || hasStatus(err, http.StatusPreconditionFailed):
		return errChanged
	case err != nil:
		return err
	case next.etag != f.stream.etag || next.Size != f.stream.Size:
		err = errChanged
	case next.offset != offset:
		err = errors.New("the server ignored the range that was asked for")
	default:
		f.stream = next
		return nil
	}
	_ = next.Close()
	return err
}

func (f *file) closeBody() {
	if f.stream.ReadCloser != nil {
		_ = f.stream.Close()
		f.stream.ReadCloser = nil
	}
}

func (f *file) Close() error {
	f.closeBody()
	f.closed = true
	return nil
}
