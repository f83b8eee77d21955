//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func TestEveryCommandNamesAnUnmountedShard(t *testing.T) {
	c := newFlatFS(t)
	kept, garbage, away := c.put("kept"), c.put("garbage"), c.put("hello")
	file := c.line("path", away)
	shard := filepath.Dir(file)
	storetest.Must(t, os.Rename(file, filepath.Join(c.store, filepath.Base(file)))) // repair will want to move it home
	storetest.Must(t, os.Remove(shard))
	storetest.Must(t, os.Symlink(filepath.Join(t.TempDir(), "unmounted"), shard))
	storetest.Must(t, os.Symlink("nowhere", filepath.Join(c.store, "backup")))

	for _, args := range [][]string{
		{"get", away}, {"has", away}, {"rm", away}, {"ls"}, {"stat"}, {"roots"},
		{"export", "-o", filepath.Join(t.TempDir(), "all.car")},
		{"gc", "--delete", "--grace", "0", kept},
		{"convert", "--to", "casl"},
		{"convert", "--to", "casl", filepath.Join(t.TempDir(), "copy")},
	} {
		c.exits(exitFailure, shard, args...)
	}
	for command, word := range map[string]string{"verify": "unreadable", "repair": "left"} {
		if out := c.run(command); out.status != exitNo || !strings.Contains(out.stdout, word+"\t"+filepath.Base(shard)) {
			t.Error(command, out)
		}
	}
	if _, err := os.Readlink(shard); err != nil || c.ok("get", garbage) != "garbage" {
		t.Errorf("the link: %v", err)
	}
}
