package fsck

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
)

// readers keeps a drive's queue full even on a machine with few cores.
const readers = 8

// VerifyOptions configures [Verify]. The zero value only counts.
type VerifyOptions struct {
	// Fallback is the layout to assume where there is no marker and the names
	// leave it open, such as the one in a Kubo repo's datastore_spec.
	Fallback flatfs.Layout
	// Found is called for each finding, one at a time. An error ends the job.
	Found    func(Finding) error
	Progress Progress
}

// Verify hashes every file of a store, in parallel and in bounded memory, and
// reports what is not a healthy block in its place. The store need not open,
// and others may be using it.
//
// b comes from [flatfs.OpenFolder] or the like, and is in no Store. Opened
// read-only, it is not changed in any way.
func Verify(ctx context.Context, b backend.Backend, opts VerifyOptions) (Report, error) {
	s, err := newScan(ctx, b, opts)
	if err != nil {
		return Report{}, err
	}
	if obstacle := tempDirFinding(ctx, b); obstacle != nil {
		err = s.add(*obstacle, 0) // recovery has no directory to read
	} else {
		err = layout.StartRecovery(b, s.layouts...) // or unfinished writes would look like damage
	}
	if err == nil {
		_, err = s.checkMarkers(ctx)
	}
	if err == nil {
		err = s.checkFiles(ctx)
	}
	return s.report, err
}

// scan is one pass over a store.
type scan struct {
	VerifyOptions
	backend backend.Backend
	layout  flatfs.Layout
	// second is the layout that a second marker declares, or zero.
	second flatfs.Layout
	// layouts has layout, and second unless that is zero.
	layouts []flatfs.Layout
	// store and codecs are nil if the store does not open.
	store  *flatfs.Store
	codecs *layout.CodecTable
	// unrecorded has the codecs that have been reported as missing from the table.
	unrecorded sync.Map
	// anyWeakMatch says that some block matches a digest that is too short to prove it.
	anyWeakMatch atomic.Bool

	mu     sync.Mutex // guards the rest, and the calls of Found
	report Report
	// otherBytes is the size of the findings' files, which the saved usage may or may not include.
	otherBytes int64
}

func newScan(ctx context.Context, b backend.Backend, opts VerifyOptions) (*scan, error) {
	id, err := layout.Identify(ctx, b, opts.Fallback)
	if err != nil {
		return nil, err
	} else if id.Layout.Format == "" {
		return nil, fmt.Errorf("%s has no usable marker, and no file there is named like a block", b.Location(""))
	}
	s := &scan{VerifyOptions: opts, backend: b, layout: id.Layout, second: id.Other, layouts: []flatfs.Layout{id.Layout}}
	if id.Other.Format != "" {
		s.layouts = append(s.layouts, id.Other)
	}
	s.report = Report{Layout: id.Layout, Findings: map[Kind]int64{}}
	return s, nil
}

// add counts a file. A finding with no Kind is a healthy block.
func (s *scan) add(f Finding, size int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.Kind == "" {
		s.report.Healthy++
		s.report.Bytes += size
		return nil
	}
	s.report.Findings[f.Kind]++
	s.otherBytes += size
	if s.Found == nil {
		return nil
	}
	return s.Found(f)
}

// checkFiles checks the blocks and, on a local disk, the saved usage and the temporary files.
func (s *scan) checkFiles(ctx context.Context) error {
	if store, err := open(ctx, s.backend); err == nil {
		defer func() { _ = store.Close() }()
		s.store, s.codecs = store, layout.NewCodecTable(s.backend)
	}
	local := s.backend.Traits().Local
	if local == nil {
		return s.checkBlocks(ctx)
	}
	saved, wrong, err := local.AuditUsage(ctx, func() (least, most int64, err error) {
		err = s.checkBlocks(ctx)
		if f := s.report.Findings; f[Corrupt]+f[Empty]+f[Unreadable] > 0 { // their true sizes are unknown
			return s.report.Bytes, 1 << 60, err
		}
		return s.report.Bytes, s.totalBytes(ctx), err
	})
	if err == nil && wrong {
		detail := fmt.Sprintf("says %d bytes, and the files hold %d", saved, s.totalBytes(ctx))
		err = s.add(Finding{Kind: WrongUsage, Path: backend.UsageFile, Detail: detail}, 0)
	}
	if err != nil {
		return err
	}
	temps, err := local.AbandonedTemps(ctx)
	if err != nil {
		return s.add(Finding{Kind: Temp, Detail: err.Error()}, 0)
	}
	for _, path := range temps {
		if err := s.add(Finding{Kind: Temp, Path: path}, 0); err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) totalBytes(ctx context.Context) int64 {
	readme, _ := s.backend.Stat(ctx, flatfs.ReadmeFile)
	total := s.report.Bytes + s.otherBytes + readme.Size
	for _, l := range s.layouts {
		_, marker, _ := l.Marker()
		total += int64(len(marker))
	}
	return total
}
