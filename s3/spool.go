package s3

import (
	"context"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/ctxio"
)

// A stream's name is known only at its end, and S3 cannot rename. So streams wait
// in local files, and nothing reaches the bucket before its hash is checked.

// spoolSize is when a spool takes no more values. They share files so that a
// large batch of small blocks does not use up the descriptors.
const spoolSize = 256 << 20

// spoolError is a failure of the local disk, which is not the server's fault.
type spoolError struct{ error }

func (e spoolError) Error() string {
	return "temporary file (TMPDIR sets its folder): " + e.error.Error()
}

func (e spoolError) Unwrap() error { return e.error }

// spool is a temporary file that is only appended to.
type spool struct {
	file *os.File
	// named is for Windows, where an open file cannot be removed.
	named bool
	size  int64

	values int // guarded, like busy, by spools.mu
	busy   bool
}

func (s *spool) Write(p []byte) (int, error) {
	n, err := s.file.WriteAt(p, s.size)
	if s.size += int64(n); err != nil {
		return n, spoolError{err}
	}
	return n, nil
}

func (s *spool) ReadAt(p []byte, offset int64) (int, error) {
	n, err := s.file.ReadAt(p, offset)
	if err != nil {
		return n, spoolError{err}
	}
	return n, nil
}

func (s *spool) close() {
	if s.file.Close() == nil && s.named {
		_ = os.Remove(s.file.Name())
	}
}

type spools struct {
	dir  string
	mu   sync.Mutex
	open []*spool
}

// lock finds a spool to append one value to, and keeps others from it until unlock.
func (p *spools) lock() (*spool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.open, func(s *spool) bool { return !s.busy && s.size < spoolSize })
	if i < 0 {
		file, err := p.create()
		if err != nil {
			return nil, spoolError{err}
		}
		i, p.open = len(p.open), append(p.open, &spool{file: file, named: os.Remove(file.Name()) != nil})
	}
	p.open[i].busy = true
	p.open[i].values++
	return p.open[i], nil
}

func (p *spools) create() (*os.File, error) {
	const pattern = "casl-spool-"
	if p.dir == "" && os.Getenv("TMPDIR") == "" && os.PathSeparator == '/' {
		if file, err := os.CreateTemp("/var/tmp", pattern); err == nil { // /tmp is often memory
			return file, nil
		}
	}
	return os.CreateTemp(p.dir, pattern)
}

func (p *spools) unlock(s *spool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.busy = false
}

// release frees a spool with the last of its values.
func (p *spools) release(s *spool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.values--; s.values == 0 {
		s.close()
		p.open = slices.DeleteFunc(p.open, func(other *spool) bool { return other == s })
	}
}

func (p *spools) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.open {
		s.close()
	}
	p.open = nil
}

type staged struct {
	value   *io.SectionReader
	discard func()
}

func (s *staged) Size() int64 { return s.value.Size() }
func (s *staged) Discard()    { s.discard() }

func (s *staged) Open() (backend.File, error) {
	return section{io.NewSectionReader(s.value, 0, s.Size()), io.NopCloser(nil)}, nil
}

// Stage implements [backend.Backend]. It makes no request.
func (b *Backend) Stage(ctx context.Context, r io.Reader, _ bool) (backend.Staged, error) {
	if err := b.enterToChange(); err != nil {
		return nil, err
	}
	defer b.leave()
	s, err := b.spools.lock()
	if err != nil {
		return nil, err
	}
	defer b.spools.unlock(s)
	start := s.size
	if _, err := io.Copy(s, ctxio.Reader(ctx, r)); err != nil {
		_ = s.file.Truncate(start)
		s.size = start
		b.spools.release(s)
		return nil, err
	}
	return &staged{io.NewSectionReader(s, start, s.size-start), sync.OnceFunc(func() { b.spools.release(s) })}, nil
}
