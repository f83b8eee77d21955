package dag

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestAddRefusesAFileThatChanges(t *testing.T) {
	const size = 3 << 20
	old := time.Unix(1e9, 0)
	overwrite := func(path string, offset int64) {
		file := must(os.OpenFile(path, os.O_WRONLY, 0))
		must(file.WriteAt([]byte("new"), offset))
		check(file.Close())
	}
	changes := map[string]func(path string){
		"shrinks":        func(path string) { check(os.Truncate(path, size/2)) },
		"grows":          func(path string) { overwrite(path, size) },
		"is overwritten": func(path string) { overwrite(path, 0) },
	}
	if runtime.GOOS == "linux" {
		changes["gets its time back"] = func(path string) {
			time.Sleep(clockTick)
			overwrite(path, 0)
			check(os.Chtimes(path, old, old))
		}
	}
	f := newFixture(t)
	for name, change := range changes {
		for _, chunker := range []string{"size-262144", "buzhash", "rabin"} {
			dir := tree{"file": string(noise(1, size))}.write(t)
			path := filepath.Join(dir, "file")
			check(os.Chtimes(path, old, old))
			once := sync.OnceFunc(func() { change(path) })
			c, err := Add(t.Context(), f.Store, dir, AddOptions{Chunker: chunker, Progress: func(int64) { once() }})
			if err == nil || !strings.Contains(err.Error(), path+" changed while it was being read") {
				t.Errorf("a file that %s, with %s: %s, %v", name, chunker, c, err)
			}
		}
	}
}

func TestAddTakesAFileThatOnlySeemsToChange(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	f, data := newFixture(t), noise(1, 1<<20)
	path := filepath.Join(tree{"file": string(data)}.write(t), "file")
	once := sync.OnceFunc(func() { check(os.Remove(path)) })
	if got := must(Add(t.Context(), f.Store, path, AddOptions{Progress: func(int64) { once() }})); got != f.file(data, "") {
		t.Errorf("a file that was removed became %s", got)
	}
	if got := must(Add(t.Context(), f.Store, "/proc/version", AddOptions{})); got != rawCID(must(os.ReadFile("/proc/version"))) {
		t.Errorf("a file that has no size became %s", got)
	}
}
