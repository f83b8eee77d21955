// Package s3test gives tests an S3 server on loopback: a real one if there is
// one, or else an in-process fake.
package s3test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	// EndpointVariable names a running server that takes the keys below. The
	// command with-s3 sets it.
	EndpointVariable = "CASLFS_TEST_S3_ENDPOINT"
	// WeedVariable names SeaweedFS's binary, for a test to start a server of its own.
	WeedVariable = "CASLFS_TEST_WEED"
	// RcloneVariable names rclone's binary.
	RcloneVariable = "CASLFS_TEST_RCLONE"
)

// The keys of every test server.
const (
	AccessKey = "caslfs-test-key"
	SecretKey = "caslfs-test-secret"
)

const (
	region          = "us-east-1"
	plainBucket     = "plain"
	versionedBucket = "versioned"
)

// Server is an S3 server that the test's environment points to.
type Server struct {
	Endpoint string
	// Real is false for the fake, which checks no signature.
	Real bool
	// Client goes straight to the server, past any proxy.
	Client *minio.Core
	t      testing.TB
}

var announceFake = sync.OnceFunc(func() {
	fmt.Fprintf(os.Stderr, "S3 tests use an in-process fake; set $%s to SeaweedFS's weed for a real server\n", WeedVariable)
})

// Start finds or starts a server, and replaces all AWS variables with its own
// until the test ends. So the test cannot be parallel.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{Endpoint: os.Getenv(EndpointVariable), Real: true, t: t}
	if weed := os.Getenv(WeedVariable); s.Endpoint == "" && weed != "" {
		endpoint, stop, err := StartWeed(t.Context(), weed)
		s.must(err)
		t.Cleanup(stop)
		s.Endpoint = endpoint
	} else if s.Endpoint == "" {
		announceFake()
		fake := httptest.NewServer(gofakes3.New(s3mem.New()).Server())
		t.Cleanup(fake.Close)
		s.Endpoint, s.Real = fake.URL, false
	}
	var err error
	s.Client, err = connect(s.Endpoint)
	s.must(err)
	s.must(makeBuckets(t.Context(), s.Client))
	ClearEnvironment(t)
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": s.Endpoint, "AWS_REGION": region, "AWS_ACCESS_KEY_ID": AccessKey, "AWS_SECRET_ACCESS_KEY": SecretKey,
	} {
		t.Setenv(name, value)
	}
	return s
}

// ClearEnvironment hides the developer's AWS settings until the test ends, and
// turns the metadata service off.
func ClearEnvironment(t testing.TB) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "CASL_S3_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
}

func connect(endpoint string) (*minio.Core, error) {
	address, err := url.Parse(endpoint)
	if err != nil || !net.ParseIP(address.Hostname()).IsLoopback() {
		return nil, fmt.Errorf("the test server must be at http://127.0.0.1:PORT, not %q", endpoint)
	}
	return minio.NewCore(address.Host, &minio.Options{Creds: credentials.NewStaticV4(AccessKey, SecretKey, ""), Region: region})
}

func makeBuckets(ctx context.Context, client *minio.Core) error {
	for _, bucket := range []string{plainBucket, versionedBucket} {
		exists, err := client.BucketExists(ctx, bucket)
		if err == nil && !exists {
			if err = client.MakeBucket(ctx, bucket, minio.MakeBucketOptions{}); err == nil && bucket == versionedBucket {
				err = client.EnableVersioning(ctx, bucket)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// URL is a new, empty prefix in a bucket without versioning.
func (s *Server) URL() string { return "s3://" + plainBucket + "/" + rand.Text() + "/blocks" }

// VersionedURL is a new, empty prefix in a bucket with versioning.
func (s *Server) VersionedURL() string {
	return "s3://" + versionedBucket + "/" + rand.Text() + "/blocks"
}

// Split takes a URL apart. The key of a prefix has no slash at its end.
func Split(url string) (bucket, key string) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(url, "s3://"), "/")
	return bucket, key
}

// Objects is the sorted paths of everything under a URL, hidden or not.
func (s *Server) Objects(url string) (paths []string) {
	s.t.Helper()
	bucket, prefix := Split(url + "/")
	for object := range s.Client.ListObjectsIter(s.t.Context(), bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		s.must(object.Err)
		paths = append(paths, strings.TrimPrefix(object.Key, prefix))
	}
	slices.Sort(paths)
	return paths
}

// Put writes the object at a URL as another program would, unchecked.
func (s *Server) Put(url, content string) {
	s.t.Helper()
	bucket, key := Split(url)
	_, err := s.Client.PutObject(s.t.Context(), bucket, key, strings.NewReader(content), int64(len(content)), "", "",
		minio.PutObjectOptions{DisableContentSha256: true})
	s.must(err)
}
