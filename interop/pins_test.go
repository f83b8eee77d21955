package interop

import (
	"os"
	"strings"
	"testing"

	"github.com/caslfs/flatfs/internal/testkit/kubotest"
)

func wantPins(t *testing.T, r kubotest.Repo, want string) {
	t.Helper()
	if got := pinsOf(r); got != want {
		t.Fatalf("the pins were\n%s\nand are now\n%s", want, got)
	}
}

func pinsOf(r kubotest.Repo) string {
	return r.Run("pin", "ls", "--type=recursive", "--names", "--stream")
}

func TestAFailedPinKeepsTheOldOne(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, profile string) {
		r := kubotest.Init(t, kubotest.Ours(t), profile)
		data := noise(1, 50_000)
		root := add(r, data, "--pin-name=precious")
		rootOnly := r.Pipe(nil, "dag", "export", root)
		rootOnly = rootOnly[:endOfFirstBlock(t, rootOnly)]
		before := pinsOf(r)
		restore := damage(t, r, children(r, root)[3], flipBit)

		wantFailure(r, "corrupt", "pin", "add", root)
		wantPins(t, r, before)
		_, _, _ = r.Try(rootOnly, "dag", "import")
		wantPins(t, r, before)

		r.Run("repo", "gc")
		restore()
		wantOutput(r, data, "cat", root)
	})
}

// The daemon waits for a peer to send the missing leaf.
func TestACancelledOrKilledPinKeepsTheOldOne(t *testing.T) {
	t.Parallel()
	r := kubotest.Init(t, kubotest.Ours(t))
	root := add(r, noise(1, 50_000), "--pin-name=precious")
	before, leaf := pinsOf(r), children(r, root)[3]
	must(t, os.Remove(blockFile(t, r, leaf)))
	d := startDaemon(t, r)

	if output, err := d.Command("--timeout=300ms", "pin", "add", root).CombinedOutput(); err == nil {
		t.Fatalf("pinned without a leaf: %s", output)
	}
	wantPins(t, r, before)

	eventually(t, "the first request is withdrawn", func() bool { return d.online("bitswap", "wantlist") == "" })
	waiting := d.Command("pin", "add", root)
	must(t, waiting.Start())
	eventually(t, "the leaf is asked for", func() bool { return strings.Contains(d.online("bitswap", "wantlist"), leaf) })
	d.kill()
	_ = waiting.Wait()
	wantPins(t, r, before)
}
