package interop

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/testkit/s3test"
)

func TestKuboOnS3(t *testing.T) {
	server := s3test.Start(t)
	proxy := server.Proxy()
	for _, format := range []flatfs.Format{flatfs.FlatFS, flatfs.CASL} {
		t.Run(string(format), func(t *testing.T) {
			url := server.URL()
			r := initWith(t, map[string]any{"path": url, "layout": format})
			objectOf := func(block string) string {
				path, err := flatfs.Layout{Format: format}.KeyPath(flatfs.Key(cid.MustParse(block)))
				must(t, err)
				return path
			}
			data := noise(1, 50_000)
			root, garbage := add(r, data), add(r, noise(2, 20_000), "--pin=false")
			before := server.Objects(url)

			// A root that cannot be read is not an absent one.
			proxy.Inject(func(request *http.Request) s3test.Fault {
				if strings.HasSuffix(request.URL.Path, objectOf(root)) {
					return s3test.Refuse(http.StatusForbidden, "AccessDenied")
				}
				return nil
			})
			wantFailure(r, "access denied", "repo", "gc")
			proxy.Inject(nil)
			if after := server.Objects(url); !slices.Equal(after, before) {
				t.Errorf("a failed GC left %d of %d objects", len(after), len(before))
			}

			r.Run("repo", "gc")
			wantOutput(r, data, "cat", root)
			r.Run("repo", "verify")
			after := server.Objects(url)
			if !slices.Contains(before, objectOf(garbage)) || slices.Contains(after, objectOf(garbage)) || !slices.Contains(after, objectOf(root)) {
				t.Errorf("GC should keep %s and take %s, but left %v", objectOf(root), objectOf(garbage), after)
			}

			if _, err := os.Stat(r.Blocks()); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("the repo has a local block store too: %v", err)
			}
			for _, name := range []string{"config", "datastore_spec"} {
				text, err := os.ReadFile(filepath.Join(r.Path, name))
				must(t, err)
				if strings.Contains(string(text), s3test.SecretKey) || strings.Contains(string(text), s3test.AccessKey) {
					t.Errorf("%s holds a key", name)
				}
			}
		})
	}
}
