package s3_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/testkit/s3test"
	"github.com/caslfs/flatfs/s3"
)

func newStore(t testing.TB, url string, format flatfs.Format, config s3.Config) *flatfs.Store {
	t.Helper()
	store, err := flatfs.NewStore(t.Context(), open(t, url, config), flatfs.Options{Create: true, Layout: flatfs.Layout{Format: format}})
	must(t, err)
	return store
}

func noise(seed byte, size int64) io.Reader {
	return io.LimitReader(rand.NewChaCha8([32]byte{seed}), size)
}

func write(ctx context.Context, b backend.Backend, text string, paths ...string) error {
	return b.Write(ctx, []backend.Write{{Paths: paths, Data: []byte(text)}}, backend.Sync)
}

func always(fault s3test.Fault) func(*http.Request) s3test.Fault {
	return func(*http.Request) s3test.Fault { return fault }
}

// firstTry spoils the first attempt at each distinct request.
func firstTry(fault s3test.Fault) func(*http.Request) s3test.Fault {
	seen := map[string]bool{}
	return func(r *http.Request) s3test.Fault {
		id := r.Method + r.URL.String()
		if seen[id] {
			return nil
		}
		seen[id] = true
		return fault
	}
}

func TestTransientFaultsAreRetried(t *testing.T) {
	s3.ShortenPauses(t)
	server := s3test.Start(t)
	proxy := server.Proxy()
	for name, fault := range map[string]s3test.Fault{
		"503": s3test.SlowDown, "cut": s3test.Cut, "lost reply": s3test.LoseReply, "short body": s3test.ShortBody, "flipped bit": s3test.FlipUpload,
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			proxy.Inject(firstTry(fault))
			store := newStore(t, server.URL(), flatfs.FlatFS, s3.Config{})
			if !store.Created() {
				t.Error("a retried Create took its own marker for another's")
			}
			c, err := store.Put(ctx, []byte("a block to be spoilt"))
			must(t, err)
			if data, err := store.Get(ctx, c); err != nil || string(data) != "a block to be spoilt" {
				t.Errorf("got %q, %v", data, err)
			}
			proxy.Inject(firstTry(fault))
			listed := 0
			for _, err := range store.All(ctx) {
				must(t, err)
				listed++
			}
			must(t, store.Delete(ctx, c))
			if has, err := store.Has(ctx, c); has || err != nil || listed != 1 {
				t.Errorf("listed %d blocks, and after Delete Has is %v, %v", listed, has, err)
			}
		})
	}
}

func TestLastingFaultsNameTheirCause(t *testing.T) {
	s3.ShortenPauses(t)
	server := s3test.Start(t)
	proxy := server.Proxy()
	url := server.URL()
	server.Put(url+"/ab/key", "value")
	page := func(w http.ResponseWriter, r *http.Request, _ http.Handler) { http.NotFound(w, r) }
	for name, test := range map[string]struct {
		fault    s3test.Fault
		want     error
		requests string
	}{
		"throttled":    {s3test.SlowDown, s3.ErrThrottled, "2 PUT"},
		"failing":      {s3test.Refuse(500, "InternalError"), s3.ErrUnavailable, "2 PUT"},
		"cut":          {s3test.Cut, s3.ErrUnavailable, "2 PUT"},
		"silent":       {s3test.Stall, s3.ErrTimeout, "2 PUT"},
		"denied":       {s3test.Refuse(403, "AccessDenied"), s3.ErrDenied, "1 PUT"},
		"bucket gone":  {s3test.Refuse(404, "NoSuchBucket"), s3.ErrNoBucket, "1 PUT"},
		"not S3's 404": {page, nil, "1 PUT"},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			proxy.Inject(nil)
			// The reads have a back end of their own, as a failed one makes Remove refuse.
			config := s3.Config{Attempts: 2, Timeout: 400 * time.Millisecond}
			writer, reader := open(t, url, config), open(t, url, config)
			proxy.Inject(always(test.fault))
			proxy.Take()
			writeErr := write(ctx, writer, "x", "ab/key")
			if got := proxy.Take(); got != test.requests {
				t.Errorf("a write made %s, want %s", got, test.requests)
			}
			var removeErr, readErr, statErr, listErr error
			var calls sync.WaitGroup // so that the timeouts overlap
			calls.Go(func() { removeErr = writer.Remove(ctx, []string{"ab/key", "ab/other"}, backend.Sync) })
			calls.Go(func() { _, readErr = reader.Read(ctx, "ab/key", 100) })
			calls.Go(func() { _, statErr = reader.Stat(ctx, "ab/key") })
			calls.Go(func() { listErr = listAll(ctx, reader) })
			calls.Wait()
			failures := map[string]error{"Write": writeErr, "Remove": removeErr, "Read": readErr, "Stat": statErr, "List": listErr}
			for call, err := range failures {
				if err == nil || errors.Is(err, backend.ErrNotFound) || test.want != nil && !errors.Is(err, test.want) || !strings.Contains(err.Error(), url) {
					t.Errorf("%s: got %v, want %v and the place", call, err, test.want)
				}
			}
			t.Log(failures["Read"])
		})
	}
}

func TestOpenFailures(t *testing.T) {
	server := s3test.Start(t)
	if _, err := s3.Open(t.Context(), "s3://no-such-bucket/x", s3.Config{}); !errors.Is(err, s3.ErrNoBucket) {
		t.Errorf("a missing bucket: %v", err)
	}
	if _, err := s3.Open(t.Context(), server.URL(), s3.Config{MustExist: true}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("an empty prefix: %v", err)
	}
	if server.Real {
		t.Setenv("AWS_SECRET_ACCESS_KEY", "the-wrong-secret")
		if _, err := s3.Open(t.Context(), server.URL(), s3.Config{}); !errors.Is(err, s3.ErrDenied) {
			t.Errorf("a wrong key: %v", err)
		}
	}
}

func TestAShortBodyIsNotCorruptionAndCostsNoBlock(t *testing.T) {
	server, ctx := s3test.Start(t), t.Context()
	proxy := server.Proxy()
	store := newStore(t, server.URL(), flatfs.CASL, s3.Config{Attempts: 2})
	c, err := store.Put(ctx, []byte("healthy"))
	must(t, err)
	proxy.Inject(always(s3test.ShortBody))
	if _, err := store.Get(ctx, c); !errors.Is(err, s3.ErrUnavailable) || errors.Is(err, flatfs.ErrCorrupt) {
		t.Errorf("Get: %v", err)
	}
	proxy.Inject(nil)
	if err := store.Delete(ctx, c); err == nil { // as `ipfs repo verify --drop` does
		t.Error("a block was deleted after a failed read")
	}
	_, err = store.Get(ctx, c)
	must(t, err)
}

func TestAListingResumesAndNeverEndsShort(t *testing.T) {
	s3.ShortenPauses(t)
	server, ctx := s3test.Start(t), t.Context()
	proxy := server.Proxy()
	url := server.URL()
	var paths []string
	for i := range 1100 { // two pages of the root, and more under the stem "f10"
		paths = append(paths, fmt.Sprintf("f%d/x", 1000+i))
	}
	must(t, write(ctx, open(t, url, s3.Config{Endpoint: server.Endpoint}), "x", paths...))
	b := open(t, url, s3.Config{Attempts: 3})
	count := func() (files int, failed []string) {
		for page, err := range b.List(ctx, backend.ListOptions{}) {
			if err != nil {
				failed = append(failed, page.Dir)
			} else if page.Dir != "" {
				files += len(page.Entries)
			}
		}
		return files, failed
	}
	proxy.Inject(firstTry(s3test.ShortBody))
	if files, failed := count(); files != len(paths) || failed != nil {
		t.Errorf("listed %d of %d files, and failed in %q", files, len(paths), failed)
	}
	proxy.Inject(func(r *http.Request) s3test.Fault {
		if strings.HasSuffix(r.URL.Query().Get("prefix"), "/f123") {
			return s3test.Refuse(403, "AccessDenied")
		}
		return nil
	})
	if files, failed := count(); files != len(paths)-10 || len(failed) != 10 || failed[0] != "f1230" {
		t.Errorf("with ten folders denied: listed %d files, and failed in %q", files, failed)
	}
}

func TestALargeBlobStreamsInParts(t *testing.T) {
	server, ctx := s3test.Start(t), t.Context()
	proxy := server.Proxy()
	const size = 33 << 20
	b := open(t, server.URL(), s3.Config{})
	b.SetRenewal(time.Hour, 0) // a slow machine would add requests
	store, err := flatfs.NewStore(ctx, b, flatfs.Options{Create: true})
	must(t, err)
	proxy.Take()
	c, err := store.PutReader(ctx, noise(1, size))
	must(t, err)
	if got := proxy.Take(); got != "2 POST, 3 PUT" {
		t.Errorf("the upload made %s", got)
	}
	read := func() {
		blob, err := store.Open(ctx, c)
		must(t, err)
		defer blob.Close()
		must(t, flatfs.Verify(c, blob))
	}
	if read(); proxy.Take() != "2 GET" {
		t.Error("the blob was not read in two requests")
	}
	cuts := 0
	proxy.Inject(func(*http.Request) s3test.Fault {
		if cuts++; cuts%4 == 0 {
			return nil
		}
		return s3test.ShortBody
	})
	if read(); cuts != 8 {
		t.Errorf("two passes of three cuts each took %d requests", cuts)
	}
}

func TestEachStepOfAnUploadInPartsIsRetried(t *testing.T) {
	server := s3test.Start(t)
	proxy := server.Proxy()
	store := newStore(t, server.URL(), flatfs.CASL, s3.Config{})
	proxy.Inject(firstTry(s3test.LoseReply))
	c, err := store.PutReader(t.Context(), noise(4, 17<<20))
	must(t, err)
	if size, err := store.Size(t.Context(), c); err != nil || size != 17<<20 {
		t.Errorf("the size is %d, %v", size, err)
	}
}

func TestStreamsTakeLittleMemory(t *testing.T) {
	server, ctx := s3test.Start(t), t.Context()
	if !server.Real {
		t.Skip("the fake keeps its objects in this process")
	}
	store := newStore(t, server.URL(), flatfs.CASL, s3.Config{})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	c, err := store.PutReader(ctx, noise(2, 100<<20))
	must(t, err)
	blob, err := store.Open(ctx, c)
	must(t, err)
	must(t, errors.Join(flatfs.Verify(c, blob), blob.Close()))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 16<<20 {
		t.Errorf("putting and getting 100 MiB allocated %d MiB", allocated>>20)
	}
}

func TestAFailedPutLeavesNothing(t *testing.T) {
	server := s3test.Start(t)
	proxy := server.Proxy()
	url, spool := server.URL(), t.TempDir()
	store := newStore(t, url, flatfs.CASL, s3.Config{Attempts: 1, SpoolFolder: spool})
	other, err := flatfs.DecodeCID("bafkreifn5yxi7nkftsn46b6x26grda57ict7md2xuvfbsgkiahe2e7vnq4")
	must(t, err)
	proxy.Take()
	if err := store.PutBlockReader(t.Context(), other, noise(3, 2<<20)); !errors.Is(err, flatfs.ErrMismatch) || proxy.Take() != "" {
		t.Errorf("bytes that fail their hash: %v, or a request was made", err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	for name, fault := range map[string]s3test.Fault{
		"refused": s3test.Refuse(403, "AccessDenied"), "damaged": s3test.FlipUpload,
		"interrupted": func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			interrupt()
			s3test.Stall(w, r, server)
		},
	} {
		proxy.Inject(func(r *http.Request) s3test.Fault {
			if r.URL.Query().Get("partNumber") == "2" {
				return fault
			}
			return nil
		})
		putCtx := t.Context()
		if name == "interrupted" {
			putCtx = ctx
		}
		if _, err := store.PutReader(putCtx, noise(3, 17<<20)); err == nil {
			t.Errorf("an upload that was %s succeeded", name)
		}
	}
	bucket, prefix := s3test.Split(url)
	uploads, err := server.Client.ListMultipartUploads(t.Context(), bucket, prefix, "", "", "", 10)
	must(t, err)
	spooled, err := os.ReadDir(spool)
	must(t, err)
	if objects := server.Objects(url); len(objects) != 2 || len(uploads.Uploads) > 0 || len(spooled) > 0 { // the marker and the owner
		t.Errorf("left the objects %q, %d uploads and %d local files", objects, len(uploads.Uploads), len(spooled))
	}
}

func TestAnOpenFileNeverMixesTwoValues(t *testing.T) {
	server, ctx := s3test.Start(t), t.Context()
	b := open(t, server.URL(), s3.Config{})
	must(t, write(ctx, b, "first", "ab/key"))
	file, err := b.Open(ctx, "ab/key")
	must(t, err)
	defer file.Close()
	must(t, write(ctx, b, "other", "ab/key"))
	_, err = file.Seek(2, io.SeekStart)
	must(t, err)
	if data, err := io.ReadAll(file); err == nil || errors.Is(err, backend.ErrNotFound) {
		t.Errorf("read %q, %v", data, err)
	}
}

func TestStagedValuesShareAFile(t *testing.T) {
	server, ctx := s3test.Start(t), t.Context()
	b := open(t, server.URL(), s3.Config{})
	values := make([]backend.Staged, 300)
	for i := range values {
		var err error
		values[i], err = b.Stage(ctx, strings.NewReader(fmt.Sprint("value ", i)), false)
		must(t, err)
		if i%2 == 1 {
			values[i-1].Discard()
		}
	}
	for i := 1; i < len(values); i += 2 {
		file, err := values[i].Open()
		must(t, err)
		if data, err := io.ReadAll(file); err != nil || !bytes.Equal(data, fmt.Append(nil, "value ", i)) {
			t.Fatalf("value %d is %q, %v", i, data, err)
		}
	}
}
