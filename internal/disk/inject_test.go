package disk_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
)

// trial is one run of a scenario, and what the store acknowledged in it.
type trial struct {
	*testing.T
	setup
	dir   string
	audit *audit
	store *flatfs.Store
	// acked says whether each block must be present or absent; a failed call leaves that open.
	acked map[int]bool
	// failed says that some call returned an error.
	failed bool
}

// ack books the outcome of a call that puts some blocks and deletes others.
func (r *trial) ack(err error, puts, deletes []int) {
	r.failed = r.failed || err != nil
	for present, numbers := range map[bool][]int{true: puts, false: deletes} {
		for _, n := range numbers {
			if err == nil {
				r.acked[n] = present
				if r.sync {
					r.audit.wantDurable(fileOf(r, r.dir, r.format, blockOf(n)))
				}
			} else if r.acked[n] != present {
				delete(r.acked, n)
			}
		}
	}
}

func (r *trial) put(n int) {
	b := blockOf(n)
	r.ack(r.store.PutBlock(r.Context(), b.cid, b.data), []int{n}, nil)
}

func (r *trial) barrier(err error) {
	r.failed = r.failed || err != nil
	if left := r.audit.volatile(); err == nil && len(left) > 0 {
		r.Errorf("a barrier succeeded, but a power cut could take %v", left)
	}
}

// Blocks 0 and 1 are in the store at the start, and 2 is there damaged, unless the scenario is "create".
var scenarios = map[string]func(*trial){
	"create": func(r *trial) { r.put(3) },
	"put": func(r *trial) {
		r.put(3)
		r.put(0)
		r.put(2)
		r.barrier(r.store.Sync(r.Context()))
		r.put(15)
	},
	"second codec": func(r *trial) {
		b := blockOf(0)
		r.ack(r.store.PutBlock(r.Context(), cid.NewCidV1(0x300001, b.cid.Hash()), b.data), []int{0}, nil)
	},
	"stream": func(r *trial) {
		b := sizedBlock(99, 1<<20+5)
		err := r.store.PutBlockReader(r.Context(), b.cid, bytes.NewReader(b.data))
		if r.ack(err, nil, nil); err == nil && r.sync {
			r.audit.wantDurable(fileOf(r, r.dir, r.format, b))
		}
	},
	"delete": func(r *trial) { r.ack(r.store.Delete(r.Context(), blockOf(1).cid), nil, []int{1}) },
	"commit": func(r *trial) {
		batch, puts := r.store.NewBatch(), []int{0, 2, 3, 4, 15}
		err := batch.Delete(r.Context(), blockOf(1).cid)
		for _, n := range puts {
			err = errors.Join(err, batch.PutBlock(r.Context(), blockOf(n).cid, blockOf(n).data))
		}
		r.ack(errors.Join(err, batch.Commit(r.Context())), puts, []int{1})
	},
}

// TestEveryCallFails fails each system call of open, a scenario and close in turn:
// once, and from then on. Whatever was acknowledged must hold.
func TestEveryCallFails(t *testing.T) {
	errnos := []syscall.Errno{syscall.ENOSPC, syscall.EIO, syscall.EMFILE, syscall.ENOTSUP}
	eachSetup(t, func(t *testing.T, s setup) {
		t.Parallel()
		for name, scenario := range scenarios {
			calls, failed := runTrial(t, s, name, scenario, nil)
			if failed {
				t.Fatalf("%s fails with no fault", name)
			}
			noticed := 0
			for at := range calls {
				for i := range errnos {
					errno, lasting := errnos[(at+i)%len(errnos)], (at/len(errnos)+i)%2 == 0
					if i > 0 && testing.Short() {
						break
					}
					count, hit := 0, ""
					_, failed := runTrial(t, s, name, scenario, func(call, file string) error {
						if count++; count == at+1 {
							hit = call + " " + file
						} else if count <= at || !lasting {
							return nil
						}
						return errno
					})
					if t.Failed() {
						t.Fatalf("in %s, with %v at call %d (%s), lasting: %v", name, errno, at, hit, lasting)
					} else if failed {
						noticed++
					}
				}
			}
			if noticed < calls/4 {
				t.Errorf("%s: only %d faults in %d calls gave an error", name, noticed, calls)
			}
		}
	})
}

func runTrial(t *testing.T, s setup, name string, scenario func(*trial), fault func(call, name string) error) (calls int, failed bool) {
	scratch, err := os.MkdirTemp(scratchRoot(t), "trial")
	must(t, err)
	defer func() { must(t, os.RemoveAll(scratch)) }()
	dir := filepath.Join(scratch, "store")
	r := &trial{T: t, setup: s, dir: dir, audit: newAudit(t, dir), acked: map[int]bool{}}
	unflushed := func() system { return newAudit(t, dir).over(systems[s.system]) }
	if name != "create" {
		store, err := s.tryOpen(t, dir, unflushed())
		must(t, err)
		putBlocks(t, store, 0, 3)
		must(t, store.Close())
		must(t, os.WriteFile(fileOf(t, dir, s.format, blockOf(2)), make([]byte, len(blockOf(2).data)), 0o600))
		r.acked[0], r.acked[1] = true, true
	}

	r.audit.before = fault
	if r.store, err = s.tryOpen(t, dir, r.audit.over(systems[s.system])); err == nil {
		scenario(r)
		r.barrier(r.store.Close())
	}
	if r.audit.open != 0 {
		t.Errorf("%d descriptors were left open", r.audit.open)
	}

	store, reopenErr := s.tryOpen(t, dir, unflushed())
	if reopenErr != nil {
		t.Errorf("reopening: %v", reopenErr)
		return 0, true
	}
	defer store.Close()
	for _, n := range []int{0, 1, 2, 3, 4, 15} {
		want, known := r.acked[n]
		if n == 2 && !known && name != "create" {
			if _, err := store.Get(t.Context(), blockOf(n).cid); err != nil && !errors.Is(err, flatfs.ErrCorrupt) {
				t.Errorf("the damaged block: %v", err)
			}
		} else if whole := wholeOrAbsent(t, store, blockOf(n)); known && whole != want {
			t.Errorf("block %d: present is %v, but %v was acknowledged", n, whole, want)
		}
	}
	putBlocks(t, store, 20, 21)
	wantTidy(t, store, dir)
	return r.audit.calls, r.failed || err != nil
}

// scratchRoot prefers memory: the audit stands in for the drive.
func scratchRoot(t *testing.T) string {
	if info, err := os.Stat("/dev/shm"); err == nil && info.Mode().Perm() == 0o777 {
		return "/dev/shm"
	}
	return t.TempDir()
}

// TestMissingFeatures runs on file systems that lack one thing or all, as NFS, SMB and FUSE may.
func TestMissingFeatures(t *testing.T) {
	features := [][]string{{"create-unnamed"}, {"name"}, {"link"}, {"checksum"}, {"sync-all"}, {"lock", "flock"},
		{"create-unnamed", "link", "checksum", "sync-all", "lock", "flock"}}
	eachSetup(t, func(t *testing.T, s setup) {
		for _, lacking := range features {
			for name, scenario := range scenarios {
				for _, s.skipVerify = range []bool{false, true} {
					if s.skipVerify && name != "create" { // the others start with damage
						continue
					}
					_, failed := runTrial(t, s, name, scenario, func(call, _ string) error {
						if slices.Contains(lacking, call) {
							return errors.ErrUnsupported
						}
						return nil
					})
					if failed || t.Failed() {
						t.Fatalf("%s fails without %v", name, lacking)
					}
				}
			}
		}
	})
}
