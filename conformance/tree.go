package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/caslfs/flatfs/vectors"
)

// No tree in the vectors comes near these.
const (
	maxTreeEntries = 100_000
	maxFileSize    = 4 << 10
)

func writeTree(dir string, files map[string][]byte) error {
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	for path, content := range files {
		parent, file := filepath.Split(path)
		err := os.MkdirAll(filepath.Join(dir, parent), 0o777)
		if err == nil && file != "" {
			err = os.WriteFile(filepath.Join(dir, path), content, 0o666)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readTree returns the start of every file. It opens only regular ones, since a pipe would block.
func readTree(dir string) (map[string][]byte, error) {
	files, entries := map[string][]byte{}, 0
	root := os.DirFS(dir)
	return files, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		switch entries++; {
		case err != nil:
			return err
		case entries > maxTreeEntries:
			return fmt.Errorf("there are more than %d files and folders", maxTreeEntries)
		case entry.IsDir():
			return nil
		case !entry.Type().IsRegular():
			return fmt.Errorf("%q is not a regular file", path)
		}
		file, err := root.Open(path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		files[path], err = io.ReadAll(io.LimitReader(file, maxFileSize))
		return err
	})
}

// gradeTree looks at what the adapter wrote, and not at what it says.
func gradeTree(tree vectors.Tree) grader {
	return func(_ Response, dir string) verdict {
		got, err := readTree(dir)
		if err != nil {
			return failure("%v", err)
		}
		var extra, problems, differences []string
		for _, path := range slices.Sorted(maps.Keys(got)) {
			if _, wanted := tree.Files[path]; !wanted && !harmless(path, tree.Layout) {
				extra = append(extra, path)
			}
		}
		for _, path := range slices.Sorted(maps.Keys(tree.Files)) {
			want := tree.Files[path]
			if content, ok := got[path]; ok {
				if !sameContent(path, want, content) {
					problems = append(problems, fmt.Sprintf("%s: want %q, got %.100q", path, want, content))
				}
			} else if i := slices.IndexFunc(extra, func(other string) bool { return bytes.Equal(got[other], want) }); i >= 0 {
				problems = append(problems, fmt.Sprintf("want %q, got %q", path, extra[i]))
				differences = append(differences, explain(path, extra[i])...)
				extra = slices.Delete(extra, i, i+1)
			} else {
				problems = append(problems, path+" is missing")
				if !inShard(path) {
					differences = append(differences, "writes no "+path)
				}
			}
		}
		for _, path := range extra {
			problems = append(problems, fmt.Sprintf("%q should not be there", path))
		}
		if len(problems) == 0 {
			return pass
		}
		if len(problems) > 1 {
			problems[0] += fmt.Sprintf(" (and %d more)", len(problems)-1)
		}
		slices.Sort(differences)
		return failure("%s", problems[0]).because(slices.Compact(differences)...)
	}
}

func inShard(path string) bool { return strings.Contains(path, "/") && path[0] != '.' }

// harmless allows an implementation its own bookkeeping, but not another layout's marker.
func harmless(path string, layout vectors.Layout) bool {
	switch path {
	case "SHARDING", "CONVERTING":
		return false
	case "CASL.json":
		return layout.Format == "casl"
	}
	return !inShard(path)
}

// sameContent compares markers by what they say, and blocks byte for byte.
func sameContent(path string, want, got []byte) bool {
	switch {
	case inShard(path):
		return bytes.Equal(want, got)
	case path == "CASL.json":
		wanted, found := map[string]any{}, map[string]any{"extension": ""}
		return json.Unmarshal(want, &wanted) == nil && json.Unmarshal(got, &found) == nil && reflect.DeepEqual(wanted, found)
	}
	return bytes.Equal(bytes.TrimSpace(want), bytes.TrimSpace(got))
}
