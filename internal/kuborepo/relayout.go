package kuborepo

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/caslfs/flatfs"
)

// Relayout works out the config and datastore_spec for a store of another
// layout, and returns the step that durably writes them. Nothing else in them
// changes. Kubo refuses a repo in which only one has been written.
// The caller holds the lock.
func (r *Repo) Relayout(layout flatfs.Layout) (write func() error, err error) {
	if layout, err = layout.Normalize(); err != nil {
		return nil, err
	}
	change := relayout{layout, InBucket(r.Blocks)}
	config, configErr := r.plan(ConfigFile, change.config)
	diskSpec, specErr := r.plan(SpecFile, change.diskSpec)
	if err := cmp.Or(configErr, specErr); err != nil {
		return nil, err
	}
	return func() error {
		if err := config(); err != nil {
			return err
		}
		return diskSpec()
	}, nil
}

func (r *Repo) plan(name string, edit func([]byte) ([]byte, error)) (write func() error, err error) {
	file, err := filepath.EvalSymlinks(filepath.Join(r.Root, name))
	if err != nil {
		return nil, err
	}
	old, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	text := bytes.TrimPrefix(old, byteOrderMark)
	var edited []byte
	if err = json.Unmarshal(text, new(json.RawMessage)); err == nil {
		edited, err = edit(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if bytes.Equal(edited, text) {
		return func() error { return nil }, nil
	}
	// Find out now, and not after hours of renaming, if it cannot be replaced.
	if err := writeBeside(file, nil, os.Remove); err != nil {
		return nil, err
	}
	return func() error { return replaceFile(file, edited) }, nil
}

type relayout struct {
	flatfs.Layout
	remote bool
}

var errNoBlocks = errors.New("found no flatfs or casl datastore for /blocks")

func (l relayout) config(text []byte) ([]byte, error) {
	return within(text, "Datastore", func(datastore []byte) ([]byte, error) {
		return within(datastore, "Spec", func(top []byte) ([]byte, error) { return editBlocks(top, l.configEntry) })
	})
}

// diskSpec is compared as a string with what json.Marshal makes of a map.
func (l relayout) diskSpec(text []byte) ([]byte, error) {
	return editBlocks(text, func(entry []byte) ([]byte, error) {
		var sorted map[string]json.RawMessage
		if err := json.Unmarshal(l.declare(entry, l.remote), &sorted); err != nil {
			return nil, err
		}
		if l.Format == flatfs.CASL {
			delete(sorted, "layout")
		}
		return json.Marshal(sorted)
	})
}

func (l relayout) configEntry(entry []byte) ([]byte, error) {
	verify, ok := lookUp(entry, "verify")
	needsPlugin := l.remote || ok && string(entry[verify.start:verify.end]) == "false"
	entry = l.declare(entry, needsPlugin)
	if _, ok := lookUp(entry, "sync"); !ok && l.Format == flatfs.FlatFS && !needsPlugin {
		entry = set(entry, "sync", false) // stock Kubo has no default
	}
	return entry, nil
}

// declare sets the keys that name a layout. FlatFS gets stock Kubo's type if it can.
func (l relayout) declare(entry []byte, needsPlugin bool) []byte {
	entry = set(entry, "shardFunc", l.Shard.String())
	if l.Format == flatfs.CASL && l.Extension != "" {
		entry = set(entry, "extension", l.Extension)
	} else {
		entry = unset(entry, "extension")
	}
	if l.Format == flatfs.FlatFS && needsPlugin {
		return set(set(entry, "type", flatfs.CASL), "layout", flatfs.FlatFS)
	}
	return unset(set(entry, "type", l.Format), "layout")
}

func within(object []byte, key string, edit func([]byte) ([]byte, error)) ([]byte, error) {
	m, ok := lookUp(object, key)
	if !ok {
		return nil, errNoBlocks
	}
	return editMember(object, m, edit)
}

// editBlocks finds the block store's entry through mounts and wrappers.
func editBlocks(text []byte, edit func([]byte) ([]byte, error)) ([]byte, error) {
	var s spec
	if err := json.Unmarshal(text, &s); err != nil {
		return nil, err
	}
	descend := func(inner []byte) ([]byte, error) { return editBlocks(inner, edit) }
	switch i := s.blocksMount(); {
	case s.Type == string(flatfs.FlatFS) || s.Type == string(flatfs.CASL):
		return edit(text)
	case i >= 0:
		return within(text, "mounts", func(mounts []byte) ([]byte, error) { return editMember(mounts, members(mounts)[i], descend) })
	}
	return within(text, "child", descend)
}
