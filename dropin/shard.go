package flatfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	casl "github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
)

// How a shard function's identifier starts, and the files that describe a store.
const (
	PREFIX      = "/repo/flatfs/shard/"
	SHARDING_FN = casl.ShardingFile
	README_FN   = casl.ReadmeFile
)

// The default shard function, its identifier, and the text that explains it.
var (
	IPFS_DEF_SHARD        = NextToLast(2)
	IPFS_DEF_SHARD_STR    = IPFS_DEF_SHARD.String()
	README_IPFS_DEF_SHARD = string(casl.Layout{Format: casl.FlatFS}.Readme())
)

type (
	// ShardFunc maps a key, without its slash, to its directory.
	ShardFunc = casl.ShardFunc
	// ShardIdV1 is a rule that picks a key's directory.
	ShardIdV1 = casl.ShardIdV1
)

// Prefix shards on a key's first n characters.
func Prefix(n int) *ShardIdV1 { return casl.Prefix(n) }

// Suffix shards on a key's last n characters.
func Suffix(n int) *ShardIdV1 { return casl.Suffix(n) }

// NextToLast shards on the n characters before a key's last.
func NextToLast(n int) *ShardIdV1 { return casl.NextToLast(n) }

// ParseShardFunc parses an identifier such as "/repo/flatfs/shard/v1/next-to-last/2".
func ParseShardFunc(id string) (*ShardIdV1, error) { return casl.ParseShardFunc(id) }

// ReadShardFunc reads a store's SHARDING file, or returns [ErrShardingFileMissing].
func ReadShardFunc(dir string) (*ShardIdV1, error) {
	content, err := os.ReadFile(filepath.Join(dir, SHARDING_FN))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrShardingFileMissing
	} else if err != nil {
		return nil, err
	}
	layout, err := casl.ParseMarker(SHARDING_FN, content)
	return layout.Shard, err
}

// WriteShardFunc durably writes a SHARDING file. If there is one, the error
// satisfies [os.IsExist].
func WriteShardFunc(dir string, shard *ShardIdV1) error {
	name, content, err := casl.Layout{Format: casl.FlatFS, Shard: shard}.Marker()
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dir, casl.CASLFile)); err == nil { // it would never open again
		return fmt.Errorf("%s: %w: it is a CASL store", dir, casl.ErrWrongLayout)
	}
	return withBackend(dir, func(ctx context.Context, b backend.Backend) error {
		err := backend.Create(ctx, b, name, content)
		if errors.Is(err, backend.ErrExists) {
			return &fs.PathError{Op: "create", Path: filepath.Join(dir, name), Err: fs.ErrExist}
		}
		return err
	})
}

// WriteReadme writes [README_IPFS_DEF_SHARD] if shard is the default, and otherwise nothing.
func WriteReadme(dir string, shard *ShardIdV1) error {
	if shard.String() != IPFS_DEF_SHARD.String() {
		return nil
	}
	return withBackend(dir, func(ctx context.Context, b backend.Backend) error {
		if err := b.Remove(ctx, []string{README_FN}, backend.NoSync); err != nil {
			return err
		}
		return backend.Create(ctx, b, README_FN, []byte(README_IPFS_DEF_SHARD))
	})
}

// UpgradeV0toV1 marks a store from before SHARDING files, whose directories are
// named after the first prefixLen characters of its keys.
func UpgradeV0toV1(path string, prefixLen int) error { return WriteShardFunc(path, Prefix(prefixLen)) }

// DowngradeV1toV0 is the inverse of UpgradeV0toV1.
func DowngradeV1toV0(path string) error {
	shard, err := ReadShardFunc(path)
	if err != nil {
		return err
	}
	if !strings.HasPrefix(shard.Short(), "prefix/") {
		return fmt.Errorf("%s is sharded by %s, and version 0 knows only prefix", path, shard.Short())
	}
	return withBackend(path, func(ctx context.Context, b backend.Backend) error {
		return b.Remove(ctx, []string{SHARDING_FN, README_FN}, backend.Sync)
	})
}

func withBackend(dir string, use func(context.Context, backend.Backend) error) error {
	if _, err := os.Stat(dir); err != nil { // callers test this one with os.IsNotExist
		return err
	}
	b, err := casl.OpenFolder(dir, casl.Options{DescriptorWait: descriptorWait()})
	if err != nil {
		return err
	}
	if err := use(context.Background(), b); err != nil {
		_ = b.Close()
		return err
	}
	return b.Close()
}
