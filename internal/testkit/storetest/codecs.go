package storetest

import (
	"fmt"
	"os"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/layout"
)

// AddCodecs adds count numbered blocks, from the first, each with a private codec
// of its own. If record is set, they are also the store's whole codec table.
func (f Tree) AddCodecs(count int, record bool) {
	for i := range count {
		codec := 0x300000 + uint64(i)
		f.Write(f.Path(CID(codec, Block(i))), Block(i))
		if record {
			f.Write(fmt.Sprint(layout.CodecDir, "/", i+1), fmt.Sprintf("%#x\n", codec))
		}
	}
}

// WantBlocks finds count numbered blocks by multihash, in a store with so many codec files.
func (f Tree) WantBlocks(count, codecFiles int) {
	f.T.Helper()
	store, err := flatfs.OpenStore(f.T.Context(), f.Dir, flatfs.Options{ReadOnly: true})
	Must(f.T, err)
	defer func() { _ = store.Close() }()
	for i := range count {
		_, err := store.Get(f.T.Context(), CID(cid.Raw, Block(i)))
		Must(f.T, err)
	}
	if files, _ := os.ReadDir(f.Abs(layout.CodecDir)); len(files) != codecFiles {
		f.T.Fatalf("the store has %d codec files, want %d", len(files), codecFiles)
	}
}
