package bench

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caslfs/flatfs/internal/testkit/kubotest"
)

const (
	stockSynced = "stock sync:true"
	stockHashed = "stock HashOnRead"
	caslCommand = "casl command"
)

// emptyBlock is what `casl put -` stores with no input. gc needs a root that is in the store.
const emptyBlock = "bafkreihdwdcefgh4dqkjv67uzcmw7ojee6xedzdetojuzjevtenxquvyku"

var kuboSides = []string{theirs, stockSynced, stockHashed, pebbleSide, oursFlatFS, oursCASL, caslCommand}

// inputs live on the root file system, in the page cache.
type inputs struct{ tree, large, car, root string }

func makeInputs(b *testing.B) inputs {
	goRoot, err := exec.Command("go", "env", "GOROOT").Output()
	must(b, err)
	dir := b.TempDir()
	in := inputs{tree: filepath.Join(strings.TrimSpace(string(goRoot)), "src"), large: filepath.Join(dir, "large"), car: filepath.Join(dir, "tree.car")}
	file, err := os.Create(in.large)
	must(b, err)
	_, err = io.CopyN(file, rand.Reader, 512<<20)
	must(b, err)
	must(b, file.Close())
	repo := kubotest.Init(b, kubotest.Stock(b))
	in.root = repo.Run("add", "-rQ", "--hidden", "--cid-version=1", in.tree)
	must(b, os.WriteFile(in.car, repo.Pipe(nil, "dag", "export", in.root), 0o600))
	must(b, exec.Command("sync", "--file-system", in.car).Run())
	return in
}

func initRepo(b *testing.B, dir, side string) kubotest.Repo {
	switch side {
	case pebbleSide:
		return kubotest.InitAt(b, kubotest.Stock(b), dir, "pebbleds")
	case oursFlatFS:
		return kubotest.InitAt(b, kubotest.Ours(b), dir)
	case oursCASL:
		return kubotest.InitAt(b, kubotest.Ours(b), dir, "casl")
	}
	repo := kubotest.InitAt(b, kubotest.Stock(b), dir)
	edit, ok := map[string][2]string{
		stockSynced: {`"sync": false`, `"sync": true`},
		stockHashed: {`"HashOnRead": false`, `"HashOnRead": true`},
	}[side]
	if ok {
		path := filepath.Join(dir, "config")
		config, err := os.ReadFile(path)
		if must(b, err); !bytes.Contains(config, []byte(edit[0])) {
			b.Fatalf("the config has no %s", edit[0])
		}
		must(b, os.WriteFile(path, bytes.Replace(config, []byte(edit[0]), []byte(edit[1]), 1), 0o600))
	}
	return repo
}

// job is one row of Kubo's table. Each goes on from the state that the last one left.
type job struct {
	name string
	// fresh starts from an empty repo.
	fresh bool
	// writes is about how many bytes of page cache it takes.
	writes int
	// skips is the stock settings that make no difference to the job.
	skips []string
	// prepare, kubo and casl are arguments; "$" stands for what the last add printed.
	prepare, kubo, casl []string
	goals               []goal
}

func kuboJobs(in inputs) []job {
	twiceStock := goal{caslCommand, theirs, 2}
	return []job{
		{name: "add -r, Go's source tree", fresh: true, writes: 256 << 20, skips: []string{stockHashed},
			kubo: []string{"add", "-rQ", "--hidden", "--cid-version=1", in.tree}, casl: []string{"add", in.tree},
			goals: []goal{{oursFlatFS, stockSynced, 4}, {oursFlatFS, theirs, 1}, twiceStock}},
		{name: "dag import of that tree", fresh: true, writes: 256 << 20, skips: []string{stockHashed},
			kubo: []string{"dag", "import", in.car}, casl: []string{"import", in.car},
			goals: []goal{{oursFlatFS, stockSynced, 3}, twiceStock}},
		{name: "dag export", skips: []string{stockHashed, stockSynced},
			kubo: []string{"dag", "export", in.root}, casl: []string{"export", "-o", "-", in.root}, goals: []goal{twiceStock}},
		{name: "repo verify", skips: []string{stockHashed, stockSynced},
			kubo: []string{"repo", "verify"}, casl: []string{"verify"}, goals: []goal{{caslCommand, theirs, 1.5}}},
		{name: "repo gc of that tree", skips: []string{stockHashed, stockSynced}, prepare: []string{"pin", "rm", in.root},
			kubo: []string{"repo", "gc"}, casl: []string{"gc", "--delete", "--grace", "0s", emptyBlock},
			goals: []goal{{oursFlatFS, theirs, 1.5}, twiceStock}},
		{name: "add, 512 MiB", fresh: true, writes: 640 << 20,
			kubo: []string{"add", "-Q", "--cid-version=1", in.large}, casl: []string{"add", in.large},
			goals: []goal{{oursFlatFS, stockSynced, 1.6}, twiceStock}},
		{name: "cat, 512 MiB", skips: []string{stockSynced},
			kubo: []string{"cat", "$"}, casl: []string{"cat", "$"}, goals: []goal{{oursFlatFS, stockHashed, 1}}},
	}
}

func caslBinary(b *testing.B) string {
	binary := filepath.Join(b.TempDir(), "casl")
	build := exec.Command("go", "build", "-o", binary, "./cmd/casl")
	build.Dir, build.Stderr = "../..", os.Stderr
	must(b, build.Run())
	return binary
}

func BenchmarkKubo(b *testing.B) {
	in, casl := makeInputs(b), caslBinary(b)
	jobs := kuboJobs(in)
	eachFileSystem(b, func(b *testing.B, fileSystem string) {
		v := newVolume(b, fileSystem, 16)
		rows := make([]*row, len(jobs))
		for i, j := range jobs {
			rows[i] = newRow(kuboTable, j.name, fileSystem, 0)
			rows[i].Goals = j.goals
		}
		for round := range rounds(3) {
			for _, side := range rotated(kuboSides, round) {
				run := sideRun{b: b, volume: v, side: side, casl: casl}
				for i, j := range jobs {
					if !slices.Contains(j.skips, side) {
						rows[i].add(side, run.do(j))
					}
				}
				must(b, os.RemoveAll(run.repo.Path)) // the large one
			}
		}
		for _, r := range rows {
			r.report(b)
		}
	})
}

type sideRun struct {
	b          *testing.B
	volume     volume
	side, casl string
	repo       kubotest.Repo
	added      string
}

func (r *sideRun) do(j job) (seconds float64) {
	if j.fresh {
		dir, err := os.MkdirTemp(r.volume.Dir, "repo")
		must(r.b, err)
		if r.repo.Path = dir; r.side != caslCommand {
			r.repo = initRepo(r.b, dir, r.side)
		}
	}
	command := exec.Command(r.casl, slices.Concat([]string{"--store", r.repo.Path}, j.casl)...)
	if r.side != caslCommand {
		if j.prepare != nil {
			r.repo.Run(j.prepare...)
		}
		command = r.repo.Command(slices.Concat([]string{"--offline"}, j.kubo)...)
	} else if slices.Contains(j.casl, emptyBlock) {
		must(r.b, exec.Command(r.casl, "--store", r.repo.Path, "put", "-").Run())
	}
	var stdout, stderr strings.Builder
	if command.Stderr = &stderr; j.kubo[0] == "add" {
		command.Stdout = &stdout
	}
	if last := len(command.Args) - 1; command.Args[last] == "$" {
		command.Args[last] = r.added
	}
	r.volume.quiesce(r.b)
	r.volume.warmMemory(r.b, j.writes)
	seconds = timed(func() {
		if err := command.Run(); err != nil {
			r.b.Fatalf("%s: %v\n%s", command, err, &stderr)
		}
	}).Seconds()
	r.added = strings.TrimSpace(stdout.String())
	return seconds
}
