package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/convert"
	"github.com/caslfs/flatfs/internal/kuborepo"
	"github.com/caslfs/flatfs/internal/testkit/powercut"
	"github.com/caslfs/flatfs/internal/testkit/storetest"
)

func TestAKuboRepoOnAFullDiskGoesBackToStock(t *testing.T) {
	r, volume := newRepoWithFile(t), powercut.New(t, "ext4", 16<<20)
	root := filepath.Join(volume.Dir, "repo")
	storetest.Must(t, os.CopyFS(root, os.DirFS(r.Path)))
	r.Path, r.casl.store, r.blocks.Dir = root, root, filepath.Join(root, "blocks")
	settings := func() (text string) {
		for _, name := range []string{kuborepo.ConfigFile, kuborepo.SpecFile} {
			content, err := os.ReadFile(filepath.Join(root, name))
			storetest.Must(t, err)
			text += string(content)
		}
		return text
	}
	original := settings()

	volume.FillSpace(500 << 10)
	r.casl.exits(exitFailure, "not enough space", "convert", "--to", "casl")
	volume.Empty()
	r.wantFile()

	// The worst moment: every block has moved, and the config has been changed.
	to, errCut := flatfs.Layout{Format: flatfs.CASL}, errors.New("cut off")
	commit, err := (&kuborepo.Repo{Root: root, Blocks: r.blocks.Dir}).Relayout(to)
	storetest.Must(t, err)
	r.blocks.With(flatfs.Options{Exclusive: true}, func(b backend.Backend) {
		_, err = convert.InPlace(t.Context(), b, convert.Options{To: to, Commit: func() error { return errors.Join(commit(), errCut) }})
	})
	if !errors.Is(err, errCut) || settings() == original {
		t.Fatalf("got %v", err)
	}
	volume.FillInodes(0)
	volume.FillSpace(0)
	if got := r.casl.ok("convert", "--to", "flatfs"); !strings.HasPrefix(got, "reversed") || settings() != original {
		t.Fatalf("%s\n%s", got, settings())
	}
	r.casl.ok("verify")
	volume.Empty()
	r.wantFile()
}
