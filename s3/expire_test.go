package s3_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/caslfs/flatfs/internal/parallel"
	"github.com/caslfs/flatfs/internal/testkit/s3test"
	"github.com/caslfs/flatfs/s3"
)

func TestExpire(t *testing.T) {
	server, ctx := s3test.Start(t), t.Context()
	proxy := server.Proxy()
	later := time.Now().Add(time.Hour)
	expire := func(t *testing.T, b *s3.Backend, path string, cutoff time.Time, want bool) {
		t.Helper()
		if removed, err := b.Expire(ctx, path, cutoff); err != nil || removed != want {
			t.Errorf("Expire(%s) is %v, %v; want %v", path, removed, err, want)
		}
	}

	t.Run("refuses without versioning", func(t *testing.T) {
		url := server.URL()
		server.Put(url+"/ab/key", "x")
		if _, err := open(t, url, s3.Config{}).Expire(ctx, "ab/key", later); !errors.Is(err, errors.ErrUnsupported) || len(server.Objects(url)) != 1 {
			t.Errorf("got %v, and left %q", err, server.Objects(url))
		}
	})

	t.Run("removes every version of an old file only", func(t *testing.T) {
		url := server.VersionedURL()
		b := open(t, url, s3.Config{})
		start := time.Now()
		for range 3 {
			must(t, write(ctx, b, "x", "ab/key", "ab/key2"))
		}
		expire(t, b, "ab/key", start, false)
		expire(t, b, "ab/absent", later, false)
		expire(t, b, "ab/key", later, true)
		if left := server.Objects(url); !slices.Equal(left, []string{"ab/key2"}) {
			t.Errorf("left %q", left)
		}
	})

	t.Run("allows for a server whose clock is behind", func(t *testing.T) {
		b := open(t, server.VersionedURL(), s3.Config{})
		must(t, write(ctx, b, "x", "ab/key"))
		defer proxy.Inject(nil)
		proxy.Inject(always(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			reply := httptest.NewRecorder()
			server.ServeHTTP(reply, r)
			w.Header().Set("Date", time.Now().Add(-10*time.Minute).UTC().Format(http.TimeFormat))
			_, _ = reply.Body.WriteTo(w)
		}))
		expire(t, b, "ab/key", time.Now().Add(5*time.Minute), false)
	})

	t.Run("spares a put of the same bytes that lands just before the delete", func(t *testing.T) {
		url := server.VersionedURL()
		collector, writer := open(t, url, s3.Config{}), open(t, url, s3.Config{Endpoint: server.Endpoint})
		must(t, write(ctx, writer, "same", "ab/key"))
		raced := errors.New("no delete was made")
		proxy.Inject(func(r *http.Request) s3test.Fault {
			if r.Method == http.MethodDelete {
				raced = write(ctx, writer, "same", "ab/key")
			}
			return nil
		})
		_, err := collector.Expire(ctx, "ab/key", later)
		proxy.Inject(nil)
		must(t, errors.Join(err, raced))
		_, err = writer.Read(ctx, "ab/key", 10)
		must(t, err)
	})

	t.Run("loses no put that races freely", func(t *testing.T) {
		url := server.VersionedURL()
		collector, writer := open(t, url, s3.Config{}), open(t, url, s3.Config{})
		var paths []string
		for i := range 200 {
			paths = append(paths, fmt.Sprintf("ab/%03d", i))
		}
		must(t, write(ctx, writer, "same", append(paths, "ab/unraced")...))
		defer proxy.Inject(nil)
		proxy.Inject(always(server.Backdate(url, time.Hour)))
		cutoff := time.Now().Add(-time.Minute)
		expire(t, collector, "ab/unraced", cutoff, true)
		must(t, parallel.Each(2*len(paths), 8, func(i int) error {
			if i%2 == 1 {
				return write(ctx, writer, "same", paths[i/2])
			}
			_, err := collector.Expire(ctx, paths[i/2], cutoff)
			return err
		}))
		for _, path := range paths {
			if _, err := writer.Read(ctx, path, 10); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
		if left := server.Objects(url); !slices.Equal(left, paths) {
			t.Errorf("%d of %d objects are listed", len(left), len(paths))
		}
	})
}
