package disk_test

import (
	"testing"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/backend/backendtest"
	"github.com/caslfs/flatfs/internal/disk"
)

func TestBackendSuite(t *testing.T) {
	for name, system := range systems {
		t.Run(name, func(t *testing.T) {
			backendtest.Run(t, func(t *testing.T) backend.Backend {
				d, err := disk.Open(t.TempDir(), disk.Options{System: system})
				if err != nil {
					t.Fatal(err)
				}
				return d
			})
		})
	}
}
