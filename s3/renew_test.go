package s3_test

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/testkit/s3test"
	"github.com/caslfs/flatfs/s3"
)

// Amazon dates an upload in parts from its start.
func TestASlowUploadIsDatedFromItsEnd(t *testing.T) {
	server, ctx := s3test.Start(t), t.Context()
	proxy := server.Proxy()
	blob, err := io.ReadAll(noise(5, 22<<20))
	must(t, err)

	foreign := false // whether the object seems to be another upload's

	// upload has the server say that the upload began an hour ago, and returns the version that it said so of.
	upload := func(t *testing.T, url string, maxCopy int64, onCopy s3test.Fault) (b *s3.Backend, stale string, err error) {
		b = open(t, url, s3.Config{Attempts: 2})
		b.SetRenewal(0, maxCopy)
		versions := make(chan string, 10)
		defer proxy.Inject(nil)
		proxy.Inject(func(r *http.Request) s3test.Fault {
			if r.Header.Get("X-Amz-Copy-Source") != "" {
				return onCopy
			} else if r.Method != http.MethodHead {
				return nil
			}
			return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				reply := httptest.NewRecorder()
				server.ServeHTTP(reply, r)
				maps.Copy(w.Header(), reply.Header())
				w.Header().Set("Last-Modified", time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat))
				if foreign {
					w.Header().Set("X-Amz-Meta-Upload", "another")
				}
				versions <- reply.Header().Get("X-Amz-Version-Id")
				w.WriteHeader(reply.Code)
			}
		})
		err = b.Write(ctx, []backend.Write{{Paths: []string{"ab/key"}, Data: blob}}, backend.Sync)
		if len(versions) == 0 {
			t.Fatal("the upload did not ask for its date")
		}
		return b, <-versions, err
	}

	for name, maxCopy := range map[string]int64{"by one copy": 1 << 30, "by a copy in parts": 1} {
		t.Run(name, func(t *testing.T) {
			if maxCopy == 1 && !server.Real {
				t.Skip("needs a real server, to copy parts")
			}
			url := server.VersionedURL()
			b, stale, err := upload(t, url, maxCopy, nil)
			must(t, err)
			bucket, key := s3test.Split(url + "/ab/key")
			var left []string
			for version := range server.Client.ListObjectsIter(ctx, bucket, minio.ListObjectsOptions{Prefix: key, WithVersions: true, Recursive: true}) {
				must(t, version.Err)
				left = append(left, version.VersionID)
			}
			if len(left) != 1 || left[0] == stale {
				t.Errorf("the versions are %q; want one, and not %q", left, stale)
			}
			if data, err := b.Read(ctx, "ab/key", backend.MaxRead); !bytes.Equal(data, blob) {
				t.Errorf("read %d bytes, %v", len(data), err)
			}
		})
	}

	t.Run("in a bucket without versioning", func(t *testing.T) {
		for _, maxCopy := range []int64{1 << 30, 1} {
			if maxCopy == 1 && !server.Real {
				continue // the fake copies no parts
			}
			b, _, err := upload(t, server.URL(), maxCopy, nil)
			must(t, err)
			if data, err := b.Read(ctx, "ab/key", backend.MaxRead); !bytes.Equal(data, blob) {
				t.Errorf("read %d bytes, %v", len(data), err)
			}
		}
	})

	t.Run("even if a put that began later, and ended long ago, has won", func(t *testing.T) {
		foreign = true
		defer func() { foreign = false }()
		var copied atomic.Bool
		_, _, err := upload(t, server.VersionedURL(), 1<<30, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			copied.Store(true)
			server.ServeHTTP(w, r)
		})
		if err != nil || !copied.Load() {
			t.Errorf("got %v; copied: %t", err, copied.Load())
		}
	})

	t.Run("keeps a version that was copied in place", func(t *testing.T) {
		url := server.VersionedURL()
		_, _, err := upload(t, url, 1<<30, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			_, _ = io.WriteString(w, "<CopyObjectResult><ETag>same</ETag></CopyObjectResult>")
		})
		if err != nil || len(server.Objects(url)) != 1 {
			t.Errorf("got %v, and left %q", err, server.Objects(url))
		}
	})

	t.Run("or else the put fails", func(t *testing.T) {
		for _, fault := range []s3test.Fault{
			s3test.Refuse(http.StatusNotFound, minio.NoSuchKey), // gc came first
			s3test.Refuse(http.StatusOK, minio.InternalError),   // which is how Amazon fails a long copy
		} {
			url := server.VersionedURL()
			if _, _, err := upload(t, url, 1<<30, fault); err == nil || errors.Is(err, backend.ErrNotFound) || len(server.Objects(url)) != 1 {
				t.Errorf("got %v, and left %q", err, server.Objects(url))
			}
		}
	})
}
