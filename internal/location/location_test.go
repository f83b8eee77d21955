package location_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/location"
	"github.com/caslfs/flatfs/internal/testkit/s3test"
)

func TestParse(t *testing.T) {
	repo := t.TempDir()
	const mount = `{"mounts":[{"mountpoint":"/blocks","path":"s3://bucket/kubo/","shardFunc":"/repo/flatfs/shard/v1/next-to-last/2","type":"casl"}],"type":"mount"}`
	for name, content := range map[string]string{"config": `{"Datastore":{"Spec":` + mount + `}}`, "datastore_spec": mount, "version": "18"} {
		if err := os.WriteFile(filepath.Join(repo, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for text, want := range map[string]string{"blocks": "blocks", "./s3:x": "./s3:x", "S3://bucket/p/": "s3://bucket/p", repo: "s3://bucket/kubo"} {
		got, err := location.Parse(text)
		if err != nil || got.Blocks != want || got.InBucket != strings.HasPrefix(want, "s3://") || (got.Repo != nil) != (text == repo) {
			t.Errorf("%s: got %+v, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "s3:bucket", "s3:/bucket", "gs://bucket"} {
		if got, err := location.Parse(text); err == nil {
			t.Errorf("%q was taken for %+v", text, got)
		}
	}
}

func TestAnEmptyPrefixIsNoStore(t *testing.T) {
	server := s3test.Start(t)
	url := server.URL()
	place, err := location.Parse(url)
	if err != nil {
		t.Fatal(err)
	}
	for _, opts := range []flatfs.Options{{}, {ReadOnly: true}, {ReadOnly: true, Create: true}} {
		if _, err := place.Open(t.Context(), opts); !errors.Is(err, flatfs.ErrDatastoreDoesNotExist) || !strings.Contains(err.Error(), "no store at "+url) {
			t.Errorf("%+v: %v", opts, err)
		}
	}
	if made := server.Objects(url); made != nil {
		t.Errorf("made %q", made)
	}
}
