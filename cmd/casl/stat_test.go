package main

import (
	"strings"
	"testing"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/fsck"
)

func TestTheAdvisedConversionChangesOnlyTheShards(t *testing.T) {
	for layout, want := range map[flatfs.Layout]string{
		{Format: flatfs.FlatFS, Extension: ".data"}: "--to flatfs --shard next-to-last/3",
		{Format: flatfs.CASL}:                       "--to casl --shard next-to-last/3",
		{Format: flatfs.CASL, Extension: ".data"}:   "--to casl --shard next-to-last/3 --ext .data",
	} {
		if got := statsText("store", fsck.Stats{Layout: layout, Files: 1, Deeper: flatfs.NextToLast(3)}); !strings.HasSuffix(got, want) {
			t.Errorf("want %q at the end of:\n%s", want, got)
		}
	}
}
