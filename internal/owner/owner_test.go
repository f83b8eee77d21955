package owner

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/disk"
)

func openDir(t *testing.T, dir string, opts disk.Options) backend.Backend {
	t.Helper()
	b, err := disk.Open(dir, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.Close() })
	return b
}

func TestKubosClaimWins(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	b := openDir(t, dir, disk.Options{})
	expect := func(stepErr error, want Record) {
		t.Helper()
		if got, err := Read(ctx, b); stepErr != nil || err != nil || got != want {
			t.Fatalf("got %+v, %v, %v; want %+v", got, stepErr, err, want)
		}
	}
	repo := filepath.Join(t.TempDir(), "a \"repo\"\n\xff")
	expect(nil, Record{})
	expect(ClaimForCasl(ctx, b), Record{Kind: Casl})
	expect(ClaimForKubo(ctx, b, repo), Record{Kubo, repo})
	expect(ClaimForCasl(ctx, b), Record{Kubo, repo})
	expect(ClaimForKubo(ctx, openDir(t, dir, disk.Options{ReadOnly: true}), repo+"/"), Record{Kubo, repo})
	if usage, err := b.Traits().Local.Usage(ctx); err != nil || usage.Bytes != 0 {
		t.Errorf("the record counts as usage: %+v, %v", usage, err)
	}
	for _, damaged := range []string{"", "\x00\x00\x00\x00\x00", "cas", "casl\nkubo \"/r\"", `kubo "/re`, `kubo ""`, strings.Repeat("casl", maxSize)} {
		if err := os.WriteFile(filepath.Join(dir, File), []byte(damaged), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := Read(ctx, b); !errors.Is(err, ErrDamaged) {
			t.Errorf("%.20q: got %+v, %v", damaged, got, err)
		}
		expect(ClaimForKubo(ctx, b, repo), Record{Kubo, repo})
	}
	expect(Forget(ctx, b), Record{})
}

func FuzzRecord(f *testing.F) {
	f.Add([]byte("\ufeffcasl\r\n"))
	f.Add([]byte(`kubo "/home/a b/.ipfs\xff"`))
	f.Fuzz(func(t *testing.T, content []byte) {
		if record, ok := decode(content); ok {
			if again, ok := decode(record.encode()); !ok || again != record {
				t.Errorf("%+v came back as %+v", record, again)
			}
		}
	})
}
