package flatfs_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// A list of what is allowed also keeps out the libraries that nobody thought to forbid.
func TestTheRootPackageLinksNoLoggingBoxoKuboS3MetricsOrCLILibrary(t *testing.T) {
	allowed := []string{
		"github.com/caslfs/flatfs",
		"github.com/ipfs/go-cid", "github.com/ipfs/go-datastore", "github.com/google/uuid",
		"github.com/multiformats/go-base32", "github.com/multiformats/go-base36", "github.com/mr-tron/base58",
		"github.com/multiformats/go-multibase", "github.com/multiformats/go-multicodec",
		"github.com/multiformats/go-multihash", "github.com/multiformats/go-varint",
		"github.com/minio/sha256-simd", "github.com/spaolacci/murmur3", "github.com/zeebo/xxh3", "lukechampine.com/blake3",
		"github.com/klauspost/cpuid/v2", "golang.org/x/crypto", "golang.org/x/sync", "golang.org/x/sys",
	}
	for _, system := range []string{"linux", "darwin", "windows"} {
		list := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".")
		list.Env = append(list.Environ(), "GOOS="+system)
		output, err := list.Output()
		modules := slices.Compact(slices.Sorted(strings.FieldsSeq(string(output))))
		if err != nil || len(modules) == 0 {
			t.Fatalf("go list: %v", err)
		}
		if extra := slices.DeleteFunc(modules, func(module string) bool { return slices.Contains(allowed, module) }); len(extra) > 0 {
			t.Errorf("on %s it links %q", system, extra)
		}
	}
}
