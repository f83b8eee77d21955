package generator

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caslfs/flatfs/internal/testkit/kubotest"
	"github.com/caslfs/flatfs/vectors"
)

var update = flag.Bool("update", false, "rewrite the vectors")

const fromSpec = "spec"

func TestRegenerate(t *testing.T) {
	if *update && os.Getenv(kubotest.StockVariable) == "" {
		t.Fatalf("needs a Kubo binary in $%s; `make stock` builds one", kubotest.StockVariable)
	}
	regenerate(t, "paths", paths)
	regenerate(t, "inputs", inputs)
	regenerate(t, "shards", shards)
	regenerate(t, "sharding", shardings)
	regenerate(t, "detection", detections)
	regenerate(t, "trees", trees)
}

func regenerate[C any](t *testing.T, kind string, generate func(*testing.T) []C) {
	t.Run(kind, func(t *testing.T) {
		t.Parallel()
		content := must(json.MarshalIndent(vectors.File[C]{Version: vectors.Version, Kind: kind, Cases: generate(t)}, "", "  "))
		content = append(bytes.ReplaceAll(content, []byte("\ufeff"), []byte(`\ufeff`)), '\n')
		path := filepath.Join("..", kind+".json")
		if *update {
			check(os.WriteFile(path, content, 0o666))
			return
		}
		have, want := strings.Split(string(must(os.ReadFile(path))), "\n"), strings.Split(string(content), "\n")
		for i, line := range want {
			if i >= len(have) || have[i] != line || i == len(want)-1 && len(have) > len(want) {
				t.Fatalf("%s differs at line %d, which would now be:\n%s\nIf that is right, run `go generate ./vectors`.", path, i+1, line)
			}
		}
	})
}

func TestUsesNoNamingCodeOfOurs(t *testing.T) {
	imports := strings.Fields(string(must(exec.Command("go", "list", "-deps", "-test", ".").Output())))
	for _, path := range imports {
		if path == "github.com/caslfs/flatfs" {
			t.Fatal("the generator imports the package that its vectors are to check")
		}
	}
}

// check and must are for steps that fail only if the machine or this file is broken.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
