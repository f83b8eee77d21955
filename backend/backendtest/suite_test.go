package backendtest

import (
	"testing"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/testkit/memory"
)

func TestTheLeastBackEndPasses(t *testing.T) {
	Run(t, func(*testing.T) backend.Backend { return memory.New() })
}
