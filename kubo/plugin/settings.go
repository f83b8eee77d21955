package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ipfs/kubo/repo"
	"github.com/ipfs/kubo/repo/fsrepo"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/filemode"
	"github.com/caslfs/flatfs/internal/location"
)

// settings is one datastore of type casl in Datastore.Spec.
type settings struct {
	path    string
	options flatfs.Options
}

// kuboKeys are those that Kubo itself puts beside a datastore's settings.
var kuboKeys = []string{"type", "mountpoint", "prefix"}

// A scheme has two letters or more; one letter is a Windows drive.
var startsLikeURL = regexp.MustCompile(`^\s*([sS]3:|[A-Za-z][A-Za-z0-9+.-]+://)`)

var setters = map[string]func(*settings, any) error{
	"path": text(func(s *settings, path string) error {
		s.path = path
		if !s.remote() {
			return nil
		}
		_, err := location.Parse(path) // now, before Kubo copies it into datastore_spec
		return err
	}),
	"layout": text(func(s *settings, name string) error {
		s.options.Layout.Format = flatfs.Format(strings.ToLower(strings.TrimSpace(name)))
		return nil
	}),
	"shardFunc": text(func(s *settings, shard string) (err error) {
		s.options.Layout.Shard, err = flatfs.ParseShard(shard)
		return err
	}),
	"extension": text(func(s *settings, extension string) error {
		s.options.Layout.Extension = extension
		return nil
	}),
	"fileMode": text(func(s *settings, octal string) (err error) {
		s.options.FileMode, err = parseFileMode(octal)
		return err
	}),
	"sync":   boolean(func(s *settings, on bool) { s.options.Sync = on }),
	"verify": boolean(func(s *settings, on bool) { s.options.SkipVerify = !on }),
}

func text(set func(*settings, string) error) func(*settings, any) error {
	return func(s *settings, value any) error {
		typed, ok := value.(string)
		if !ok {
			return wrongType("a string in quotes", value)
		}
		return set(s, typed)
	}
}

func boolean(set func(*settings, bool)) func(*settings, any) error {
	return func(s *settings, value any) error {
		typed, ok := value.(bool)
		if !ok {
			return wrongType("true or false, without quotes", value)
		}
		set(s, typed)
		return nil
	}
}

func wrongType(want string, value any) error {
	got, _ := json.Marshal(value) // it came from JSON
	return fmt.Errorf("want %s, not %.80s", want, got)
}

func parseFileMode(octal string) (fs.FileMode, error) {
	mode, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(octal), "0o"), 8, 9)
	if err != nil || filemode.Check(fs.FileMode(mode)) != nil {
		return 0, fmt.Errorf(`want octal permissions that let the owner read and write, without execute bits, such as "0640", not %.40q`, octal)
	}
	return fs.FileMode(mode), nil
}

func parseSettings(spec map[string]any) (fsrepo.DatastoreConfig, error) {
	s := &settings{options: flatfs.Options{Create: true, Layout: flatfs.Layout{Format: flatfs.CASL}}}
	if err := s.read(spec); err != nil {
		return nil, fmt.Errorf("datastore %s: %w", typeName, err)
	}
	return s, nil
}

func (s *settings) read(spec map[string]any) (err error) {
	for _, key := range slices.Sorted(maps.Keys(spec)) {
		if set, known := setters[key]; known {
			if err := set(s, spec[key]); err != nil {
				return fmt.Errorf("setting %q: %w", key, err)
			}
		} else if !slices.Contains(kuboKeys, key) {
			return fmt.Errorf("unknown setting %.40q; the settings are %s", key, strings.Join(slices.Sorted(maps.Keys(setters)), ", "))
		}
	}
	if strings.TrimSpace(s.path) == "" {
		return errors.New(`setting "path" is missing or empty`)
	}
	s.options.Layout, err = s.options.Layout.Normalize()
	return err
}

// remote also takes a mistyped URL, which must not become a local folder.
func (s *settings) remote() bool { return startsLikeURL.MatchString(s.path) }

// DiskSpec is stock Kubo's for a store that stock Kubo can open. Kubo compares
// it with the repo's datastore_spec as text, so it must never change.
func (s *settings) DiskSpec() fsrepo.DiskSpec {
	layout := s.options.Layout
	spec := fsrepo.DiskSpec{"type": typeName, "path": s.path, "shardFunc": layout.Shard.String()}
	switch {
	case layout.Format == flatfs.FlatFS && s.remote():
		spec["layout"] = string(layout.Format)
	case layout.Format == flatfs.FlatFS:
		spec["type"] = stockTypeName
	case layout.Extension != "":
		spec["extension"] = layout.Extension
	}
	return spec
}

// Create opens the store, and makes it in a new repo.
func (s *settings) Create(repoPath string) (repo.Datastore, error) {
	place, err := s.locate(repoPath)
	if err != nil {
		return nil, err
	}
	store, err := place.Open(context.Background(), s.options)
	if err != nil {
		return nil, err
	}
	noteStore(place.Blocks, store)
	return store.Datastore(), nil
}

// locate does not parse a folder's path: that would find this very repo, and
// take its store for one that only Kubo may create.
func (s *settings) locate(repoPath string) (location.Location, error) {
	switch {
	case s.remote():
		return location.Parse(s.path)
	case filepath.IsAbs(s.path):
		return location.Location{Blocks: s.path}, nil
	}
	return location.Location{Blocks: filepath.Join(repoPath, s.path)}, nil
}
