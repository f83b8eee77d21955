// Package vectors holds the test vectors of the FlatFS and CASL layouts. The
// README beside it explains each file.
package vectors

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
)

//go:generate go test ./generator -update

// Files is the JSON files and their schema.
//
//go:embed *.json
var Files embed.FS

// Version is that of the files' format.
const Version = 1

// File is the content of one JSON file.
type File[C any] struct {
	Version int    `json:"version"`
	Kind    string `json:"kind"`
	Cases   []C    `json:"cases"`
}

// Set is every case.
type Set struct {
	Paths      []Path
	Inputs     []Input
	Shards     []Shard
	Shardings  []Sharding
	Detections []Detection
	Trees      []Tree
}

// Load parses the embedded files. The caller may change the result.
func Load() Set {
	var set Set
	if err := errors.Join(
		load("paths", &set.Paths), load("inputs", &set.Inputs), load("shards", &set.Shards),
		load("sharding", &set.Shardings), load("detection", &set.Detections), load("trees", &set.Trees),
	); err != nil {
		panic(err) // the build is broken
	}
	return set
}

func load[C any](kind string, cases *[]C) error {
	content, err := Files.ReadFile(kind + ".json")
	if err != nil {
		return err
	}
	var file File[C]
	if err := json.Unmarshal(content, &file); err != nil {
		return fmt.Errorf("%s.json: %w", kind, err)
	}
	*cases = file.Cases
	return nil
}
