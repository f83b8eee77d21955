package fsck

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	blockcheck "github.com/caslfs/flatfs/internal/block"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/maintenance"
)

// readers keeps a drive's queue full even on a machine with few cores.
const readers = 8

// VerifyOptions configures [Verify]. The zero value only counts.
type VerifyOptions struct {
	// Fallback is the layout to assume where there is no marker and the names
	// leave it open, such as the one in a Kubo repo's datastore_spec.
	Fallback flatfs.Layout
	// Found hears of each finding, one at a time. An error ends the job.
	Found    func(Finding) error
	Progress Progress
}

// Report sums up a verification.
type Report struct {
	Layout flatfs.Layout
	// Healthy is the number of files that are in place and match their hash, and Bytes their size.
	Healthy, Bytes int64
	Findings       map[Kind]int64
}

// Sound says that every finding is [Kind.Harmless].
func (r Report) Sound() bool {
	for kind := range r.Findings {
		if !kind.Harmless() {
			return false
		}
	}
	return true
}

// Verify hashes every file of a store, in parallel and in bounded memory, and
// reports what is not a healthy block in its place. The store need not open,
// and others may be using it.
//
// b comes from [flatfs.OpenFolder] or the like, and is in no Store. Opened
// read-only, it is not changed in any way.
func Verify(ctx context.Context, b backend.Backend, opts VerifyOptions) (Report, error) {
	found, err := identify(ctx, b, opts.Fallback)
	if err != nil {
		return Report{}, err
	}
	s := newScan(b, found, opts.Found, opts.Progress)
	if obstacle := tempObstacle(ctx, b); obstacle != nil {
		err = s.add(*obstacle, 0) // recovery has no directory to read
	} else {
		err = startRecovery(b, found)
	}
	if err != nil {
		return s.report, err
	}
	faults, err := markerFindings(ctx, b, found)
	for _, f := range faults {
		if err == nil {
			err = s.add(f, 0)
		}
	}
	if err == nil {
		err = s.run(ctx)
	}
	return s.report, err
}

func identify(ctx context.Context, b backend.Backend, fallback flatfs.Layout) (layout.Identity, error) {
	found, err := layout.Identify(ctx, b, fallback)
	if err == nil && found.Layout.Format == "" {
		err = fmt.Errorf("%s has no usable marker, and no file there is named like a block", b.Location(""))
	}
	return found, err
}

// startRecovery keeps unfinished writes from being taken for damage.
func startRecovery(b backend.Backend, found layout.Identity) error {
	if found.Other.Format == "" {
		return layout.StartRecovery(b, found.Layout)
	}
	return layout.StartRecovery(b, found.Layout, found.Other)
}

// scan is one pass over a store's files.
type scan struct {
	backend backend.Backend
	layout  flatfs.Layout
	// other is the layout of a second marker, or zero.
	other flatfs.Layout
	// store is nil if it does not open.
	store    *flatfs.Store
	progress Progress

	mu     sync.Mutex // guards the rest
	found  func(Finding) error
	report Report
	// doubtful is the size of the files that the saved usage may or may not include.
	doubtful int64
	// unrecorded has the codecs that have been reported as such.
	unrecorded sync.Map
	codecs     *layout.CodecTable
	// anyWeakMatch says that some block matches a digest that is too short to prove it.
	anyWeakMatch atomic.Bool
}

func newScan(b backend.Backend, id layout.Identity, found func(Finding) error, progress Progress) *scan {
	return &scan{
		codecs:  layout.NewCodecTable(b),
		backend: b, layout: id.Layout, other: id.Other, found: found, progress: progress,
		report: Report{Layout: id.Layout, Findings: map[Kind]int64{}},
	}
}

func (s *scan) run(ctx context.Context) error {
	if store, err := open(ctx, s.backend); err == nil {
		defer func() { _ = store.Close() }()
		s.store = store
	}
	auditor := s.backend.Traits().Local
	if auditor == nil {
		return s.files(ctx)
	}
	var total int64
	saved, wrong, err := auditor.AuditUsage(ctx, func() (least, most int64, err error) {
		err = s.files(ctx)
		total = s.report.Bytes + s.doubtful + s.ownBytes(ctx)
		if f := s.report.Findings; f[Corrupt]+f[Empty]+f[Unreadable] > 0 { // their true sizes are unknown
			return s.report.Bytes, 1 << 60, err
		}
		return s.report.Bytes, total, err
	})
	if err == nil && wrong {
		err = s.add(Finding{Kind: WrongUsage, Path: backend.UsageFile, Detail: fmt.Sprintf("says %d bytes, and the files hold %d", saved, total)}, 0)
	}
	if err != nil {
		return err
	}
	leftovers, err := auditor.AbandonedTemps(ctx)
	if err != nil {
		return s.add(Finding{Kind: Temp, Detail: err.Error()}, 0)
	}
	for _, path := range leftovers {
		if err := s.add(Finding{Kind: Temp, Path: path}, 0); err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) ownBytes(ctx context.Context) (total int64) {
	_, marker, _ := s.layout.Marker()
	readme, _ := s.backend.Stat(ctx, flatfs.ReadmeFile)
	return int64(len(marker)) + readme.Size
}

func (s *scan) files(ctx context.Context) error {
	return maintenance.Walker{
		Backend: s.backend, Workers: readers, Progress: s.progress, Phase: "verify",
		Unlisted: func(folder string, err error) error {
			kind := Unreadable
			if s.layout.Shard == nil || len(folder) != s.layout.Shard.Len() {
				kind = Stray
			}
			return s.add(Finding{Kind: kind, Path: folder, Detail: err.Error()}, 0)
		},
	}.Each(ctx, s.examine)
}

func (s *scan) examine(ctx context.Context, path string, kind backend.EntryType) error {
	if kind != backend.TypeFile {
		return s.add(Finding{Kind: Stray, Path: path, Detail: "not a file"}, 0)
	}
	name := layout.Recognize(s.layout, path)
	if s.inOtherLayout(path) {
		name = layout.Recognize(s.other, path)
		name.Placement = layout.Misplaced
	} else if name.Placement == layout.Stray || maintenance.Outside(s.backend, s.layout, path) {
		info, _ := s.backend.Stat(ctx, path)
		if layout.Hidden(path) {
			info.Size = 0
		}
		return s.add(unnamed(path, name), info.Size)
	}
	size, err := blockcheck.MatchFile(ctx, s.backend, path, name.CID)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, backend.ErrNotFound): // deleted since it was listed
		return nil
	case err == nil && !blockcheck.Verifiable(name.CID) && (name.Placement == layout.Canonical || s.layout.Format == flatfs.Flat):
		s.anyWeakMatch.Store(true)
		f := Finding{Kind: Unverifiable, Path: path, CID: name.CID, Detail: "it matches its digest, which is too short to prove anything"}
		return errors.Join(s.add(f, size), s.lookUp(ctx, path, name.CID))
	case errors.Is(err, flatfs.ErrUnverifiable) && name.Placement == layout.Canonical:
		return errors.Join(s.add(s.judge(path, name, size, err), size), s.lookUp(ctx, path, name.CID))
	case err == nil && (name.Placement == layout.Canonical || s.layout.Format == flatfs.Flat):
		s.mu.Lock()
		s.report.Healthy++
		s.report.Bytes += size
		s.mu.Unlock()
		return s.lookUp(ctx, path, name.CID)
	}
	finding := s.judge(path, name, size, err)
	if finding.Kind == Corrupt && isPlaceholder(ctx, s.backend, path, size) {
		finding.Detail = placeholderDetail
	}
	return s.add(finding, size)
}

// inOtherLayout says whether a second marker's layout keeps a block at the path.
func (s *scan) inOtherLayout(path string) bool {
	return s.other.Format != "" && layout.Recognize(s.other, path).Placement == layout.Canonical
}

// unnamed is the finding for a file whose name holds no CID.
func unnamed(filePath string, name layout.Name) Finding {
	switch file := path.Base(filePath); {
	case name.OtherKey:
		return Finding{Kind: Unverifiable, Path: filePath, Detail: "its key is not a multihash"}
	case strings.HasPrefix(file, "put-"), strings.HasPrefix(file, ".caslfs-"): // early go-ds-flatfs's, and ours on another mount
		return Finding{Kind: Temp, Path: filePath}
	}
	return Finding{Kind: Stray, Path: filePath}
}

// judge is the finding for a file that is out of place, or failed its check.
func (s *scan) judge(path string, name layout.Name, size int64, checkErr error) Finding {
	f := Finding{Path: path, CID: name.CID}
	mismatch, unverifiable := errors.Is(checkErr, flatfs.ErrMismatch), errors.Is(checkErr, flatfs.ErrUnverifiable)
	home, nameErr := s.layout.Path(name.CID)
	switch {
	case unverifiable && nameErr == nil && s.inOtherLayout(path):
		f.Kind, f.Detail = Misplaced, "belongs at "+home
	case checkErr != nil && !mismatch && !unverifiable:
		f.Kind, f.Detail = Unreadable, checkErr.Error()
	case unverifiable && name.Placement == layout.Canonical:
		f.Kind, f.Detail = Unverifiable, checkErr.Error()
	case mismatch && (name.Placement == layout.Canonical || name.Placement == layout.Legacy && name.OtherKey || s.inOtherLayout(path)):
		if f.Kind = Corrupt; size == 0 {
			f.Kind = Empty
		}
	case checkErr != nil && name.OtherKey:
		return unnamed(path, name)
	case checkErr != nil:
		f.Kind, f.Detail = Stray, "named like a block, but its bytes do not show it to be one"
	case nameErr != nil:
		f.Kind, f.Detail = Stray, "a block that is not named as this layout names them"
	case name.Placement == layout.Legacy:
		f.Kind, f.Detail = Legacy, "belongs at "+home
	default:
		f.Kind, f.Detail = Misplaced, "belongs at "+home
	}
	return f
}

func (s *scan) add(f Finding, size int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.report.Findings[f.Kind]++
	s.doubtful += size
	if s.found == nil {
		return nil
	}
	return s.found(f)
}
