package s3_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/testkit/s3test"
	"github.com/caslfs/flatfs/s3"
)

func TestAConditionalWriteSparesAnObjectThatReplacesTheOneItSaw(t *testing.T) {
	server, ctx := s3test.Start(t), t.Context()
	proxy, url := server.Proxy(), server.URL()
	b, other := open(t, url, s3.Config{}), open(t, url, s3.Config{Endpoint: server.Endpoint})
	must(t, write(ctx, other, "first", "ab/key"))
	var steps []error
	proxy.Inject(func(r *http.Request) s3test.Fault {
		if r.Method == http.MethodGet && len(steps) == 0 {
			steps = append(steps, other.Remove(ctx, []string{"ab/key"}, backend.Sync))
		} else if r.Method == http.MethodPut && len(steps) == 1 {
			steps = append(steps, write(ctx, other, "theirs", "ab/key"))
		}
		return nil
	})
	err := b.Write(ctx, []backend.Write{{Paths: []string{"ab/key"}, Data: []byte("ours"), IfExists: backend.FailIfDifferent}}, backend.Sync)
	proxy.Inject(nil)
	must(t, errors.Join(steps...))
	if data, _ := other.Read(ctx, "ab/key", 10); !errors.Is(err, backend.ErrExists) || string(data) != "theirs" {
		t.Errorf("got %v, and the object holds %q", err, data)
	}
}

func TestFailReplacesNothingBesideOtherWrites(t *testing.T) {
	server, ctx := s3test.Start(t), t.Context()
	b := open(t, server.URL(), s3.Config{})
	must(t, write(ctx, b, "first", "MARKER"))
	err := b.Write(ctx, []backend.Write{{Paths: []string{"ab/key"}}, {Paths: []string{"MARKER"}, IfExists: backend.Fail}}, backend.Sync)
	if data, _ := b.Read(ctx, "MARKER", 10); !errors.Is(err, backend.ErrExists) || string(data) != "first" {
		t.Errorf("got %v, and the object holds %q", err, data)
	}
}
