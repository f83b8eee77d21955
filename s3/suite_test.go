package s3_test

import (
	"testing"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/backend/backendtest"
	"github.com/caslfs/flatfs/internal/testkit/s3test"
	"github.com/caslfs/flatfs/s3"
)

func TestBackendSuite(t *testing.T) {
	server := s3test.Start(t)
	for name, url := range map[string]func() string{"plain": server.URL, "versioned": server.VersionedURL} {
		t.Run(name, func(t *testing.T) {
			backendtest.Run(t, func(t *testing.T) backend.Backend { return open(t, url(), s3.Config{}) })
		})
	}
}

func open(t testing.TB, url string, config s3.Config) *s3.Backend {
	t.Helper()
	b, err := s3.Open(t.Context(), url, config)
	must(t, err)
	t.Cleanup(func() { b.Close() })
	return b
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
