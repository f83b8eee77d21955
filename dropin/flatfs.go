// Package flatfs is the API of go-ds-flatfs v0.6.1 on top of
// github.com/caslfs/flatfs. It moves a program over without a change to its
// source, by a line in its go.mod:
//
//	replace github.com/ipfs/go-ds-flatfs => ../flatfs/dropin
//
// It is then built under that import path, so it has to stay one package and
// use nothing internal. docs/kubo.md lists the differences in behaviour.
package flatfs

import (
	"context"
	"errors"
	"io"
	"os"

	casl "github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/kubohook"
)

// The errors of go-ds-flatfs. Package casl has more, such as [casl.ErrCorrupt].
var (
	ErrDatastoreExists       = casl.ErrDatastoreExists
	ErrDatastoreDoesNotExist = casl.ErrDatastoreDoesNotExist
	ErrShardingFileMissing   = casl.ErrShardingFileMissing
	ErrClosed                = casl.ErrClosed
	ErrInvalidKey            = casl.ErrInvalidKey
)

type (
	// BatchReader is a batch whose reads see its own writes.
	BatchReader = casl.BatchReader
	// DiscardableBatch is a batch that can be emptied without effect.
	DiscardableBatch = casl.DiscardableBatch
)

// engine lets Datastore embed without exporting a field.
type engine = casl.Datastore

// Datastore is a [casl.Datastore] with the one method that it lacks.
type Datastore struct {
	*engine
}

// Create makes an empty store. It returns [ErrDatastoreExists] if one with that
// shard function is there.
func Create(path string, shard *ShardIdV1) error { return casl.Create(path, shard) }

// Open opens a store. With sync each write is durable when it returns; without,
// after Sync, Close or about a second. It refuses a Kubo that lacks the plugin ds-casl.
func Open(path string, sync bool) (*Datastore, error) {
	store, err := kubohook.OpenStore(context.Background(), path, casl.Options{Sync: sync, DescriptorWait: descriptorWait()})
	if err != nil {
		return nil, err
	}
	return &Datastore{store.Datastore()}, nil
}

// CreateOrOpen is Create, if need be, and Open.
func CreateOrOpen(path string, shard *ShardIdV1, sync bool) (*Datastore, error) {
	if err := Create(path, shard); err != nil && !errors.Is(err, ErrDatastoreExists) {
		return nil, err
	}
	return Open(path, sync)
}

// Accuracy describes the result of DiskUsage: "initial-exact",
// "initial-approximate" while the files are being counted, or "unknown".
func (d *Datastore) Accuracy() string {
	switch usage, err := d.Store().Usage(context.Background()); {
	case err != nil:
		return "unknown"
	case usage.Exact:
		return "initial-exact"
	}
	return "initial-approximate"
}

// DirIsEmpty says whether a directory has no entries.
func DirIsEmpty(path string) (bool, error) {
	dir, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer func() { _ = dir.Close() }()
	if _, err = dir.ReadDir(1); !errors.Is(err, io.EOF) {
		return false, err
	}
	return true, nil
}
