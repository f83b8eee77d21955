//go:build unix

package disk_test

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/disk/sys"
)

const workerVariable = "CASLFS_TEST_WORKER"

// worker is the running test again in a process of its own, doing a job. It prints a number for each step.
type worker struct {
	*exec.Cmd
	lines *bufio.Scanner
}

func startWorker(t *testing.T, dir string, number int) worker {
	pattern := "^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+pattern)
	command.Env = append(os.Environ(), fmt.Sprintf("%s=%d %s", workerVariable, number, dir))
	command.Stderr = os.Stderr
	out, err := command.StdoutPipe()
	must(t, err)
	must(t, command.Start())
	return worker{command, bufio.NewScanner(out)}
}

// asWorker says whether this process is one, and what it was given.
func asWorker() (dir string, number int, is bool) {
	text, dir, is := strings.Cut(os.Getenv(workerVariable), " ")
	number, _ = strconv.Atoi(text)
	return dir, number, is
}

func (w worker) next(t *testing.T) (step int, ok bool) {
	for w.lines.Scan() {
		if step, err := strconv.Atoi(w.lines.Text()); err == nil {
			return step, true
		} else if w.lines.Text() != "PASS" {
			t.Log(w.lines.Text())
		}
	}
	return 0, false
}

func (w worker) finish(t *testing.T) (steps []int, err error) {
	for step, ok := w.next(t); ok; step, ok = w.next(t) {
		steps = append(steps, step)
	}
	return steps, w.Wait()
}

func (w worker) killAfter(t *testing.T, steps int) (last int) {
	for range steps {
		var ok bool
		if last, ok = w.next(t); !ok {
			t.Fatal("the worker stopped by itself")
		}
	}
	must(t, w.Process.Kill())
	late, _ := w.finish(t)
	return append([]int{last}, late...)[len(late)]
}

func TestRepeatedKills(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		if dir, first, is := asWorker(); is {
			store := s.open(t, dir)
			open := store.NewBatch()
			_, err := open.PutReader(t.Context(), strings.NewReader(strings.Repeat("staged", 1<<18)))
			must(t, err)
			for n := first; n < first+100_000; n++ {
				putBlocks(t, store, n, n+1)
				fmt.Println(n)
			}
			open.Discard()
			return
		}
		dir, next := t.TempDir(), 0
		bystander := s.open(t, dir)
		random := rand.New(rand.NewPCG(1, 2))
		for range 6 {
			next = startWorker(t, dir, next).killAfter(t, 1+random.IntN(40)) + 1
			wantWhole(t, bystander, 0, next)
			wholeOrAbsent(t, bystander, blockOf(next))
		}
		if usage, err := bystander.Usage(t.Context()); err != nil || usage.Bytes != trueUsage(t, dir) {
			t.Errorf("a store that stayed open has the usage %v, %v; want %d", usage, err, trueUsage(t, dir))
		}
		must(t, bystander.Close())
		wantTidy(t, s.open(t, dir), dir)
	})
}

func TestDamageAfterAKillIsKept(t *testing.T) {
	if dir, _, is := asWorker(); is {
		putAndHang(t, dir)
	}
	dir := t.TempDir()
	system, err := sys.Open(dir)
	must(t, err)
	if must(t, system.Close()); system.Traits().Mount == "" {
		t.Skip("needs Linux 6.8, to tell a kill from a power cut")
	}
	startWorker(t, dir, 0).killAfter(t, 1)
	must(t, os.Truncate(fileOf(t, dir, plain.format, blockOf(0)), 1))
	if err := plain.open(t, dir).Scrub(t.Context()); !errors.Is(err, flatfs.ErrCorrupt) {
		t.Errorf("Scrub gave %v, want the damage", err)
	}
}

// TestProcessesShareAStore has processes create one store at once, and then fight
// over a few blocks while each also writes its own.
func TestProcessesShareAStore(t *testing.T) {
	const workers, steps, contested = 4, 120, 6
	eachSetup(t, func(t *testing.T, s setup) {
		if dir, number, is := asWorker(); is {
			store := s.open(t, dir)
			random := rand.New(rand.NewPCG(uint64(number), 0))
			for step := range steps {
				own := contested + number*steps + step
				putBlocks(t, store, own, own+1)
				n := random.IntN(contested)
				switch b := blockOf(n); random.IntN(8) {
				case 0, 1, 2:
					putBlocks(t, store, n, n+1)
				case 3, 4:
					must(t, store.Delete(t.Context(), b.cid))
				case 5:
					_, err := store.Usage(t.Context())
					must(t, err)
				default:
					if _, err := store.Get(t.Context(), b.cid); !errors.Is(err, flatfs.ErrNotFound) {
						must(t, err)
					}
				}
			}
			must(t, store.Close())
			return
		}
		dir := t.TempDir()
		var running []worker
		for number := range workers {
			running = append(running, startWorker(t, dir, number))
		}
		for _, w := range running {
			_, err := w.finish(t)
			must(t, err)
		}
		store := s.open(t, dir)
		wantWhole(t, store, contested, contested+workers*steps)
		wantTidy(t, store, dir)
	})
}

// TestExpireNeverLosesAPut pauses Expire between its look and its removal.
func TestExpireNeverLosesAPut(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		dir, b := t.TempDir(), blockOf(0)
		writer := s.open(t, dir)
		putBlocks(t, writer, 0, 1)
		old := time.Now().Add(-time.Hour)
		must(t, os.Chtimes(fileOf(t, dir, s.format, b), old, old))
		path, err := writer.Layout().Path(b.cid)
		must(t, err)

		put := make(chan error, 1)
		sweeper := newAudit(t, dir)
		sweeper.before = func(call, name string) error {
			if call == "remove" && name == path {
				go func() { put <- writer.PutBlock(t.Context(), b.cid, b.data) }()
				time.Sleep(30 * time.Millisecond)
			}
			return nil
		}
		expirer := s.openOn(t, dir, sweeper.over(systems[s.system])).Backend()
		for _, want := range []bool{true, false} {
			removed, err := expirer.Expire(t.Context(), path, old.Add(time.Minute))
			if err != nil || removed != want {
				t.Fatalf("Expire gave %v, %v; want %v", removed, err, want)
			}
			if removed {
				must(t, <-put)
			}
			wantWhole(t, writer, 0, 1)
		}
	})
}

func TestExclusive(t *testing.T) {
	dir := t.TempDir()
	shared := plain.open(t, dir)
	if _, err := flatfs.OpenStore(t.Context(), dir, flatfs.Options{Exclusive: true}); !errors.Is(err, flatfs.ErrBusy) {
		t.Errorf("beside an open store: %v", err)
	}
	must(t, shared.Close())
	alone, err := flatfs.OpenStore(t.Context(), dir, flatfs.Options{Exclusive: true})
	must(t, err)
	defer alone.Close()
	if _, err := flatfs.OpenStore(t.Context(), dir, flatfs.Options{ReadOnly: true}); !errors.Is(err, flatfs.ErrBusy) {
		t.Errorf("beside an exclusive store: %v", err)
	}
}

func TestRecoveryFlushesAKilledWritersBlocks(t *testing.T) {
	if dir, _, is := asWorker(); is {
		putAndHang(t, dir)
	}
	dir := t.TempDir()
	startWorker(t, dir, 0).killAfter(t, 1)
	audit := newAudit(t, dir)
	path, err := flatfs.Layout{Format: plain.format}.Path(blockOf(0).cid)
	must(t, err)
	audit.files[path] = &inode{dirty: true}
	store := plain.openOn(t, dir, audit.over(systems["tuned"]))
	must(t, store.Scrub(t.Context()))
	if left := audit.volatile(); len(left) > 0 {
		t.Errorf("the window is gone, but a power cut could take %v", left)
	}
}

func putAndHang(t *testing.T, dir string) {
	putBlocks(t, plain.open(t, dir), 0, 1)
	fmt.Println(0)
	time.Sleep(time.Minute)
}
