package flatfs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/layout"
)

// The files in a store's root that say what it is.
const (
	// ShardingFile marks a FlatFS store and holds its shard function.
	ShardingFile = "SHARDING"
	// ReadmeFile explains a FlatFS store that has the default shard function.
	ReadmeFile = "_README"
	// CASLFile marks a CASL store. The dot keeps it apart from any shard's name.
	CASLFile = "CASL.json"
	// CodecFolder has a CASL store's unusual codecs, in files numbered from 1.
	CodecFolder = layout.CodecDir
	// ConvertingFile keeps a store from being opened while its layout changes.
	ConvertingFile = "CONVERTING"
)

const (
	caslMarkerVersion = 1
	maxMarkerSize     = layout.MaxMarkerSize
)

const readmeText = `This folder is a block store in the FlatFS layout. Do not edit it by hand.

Each file holds one block. Its name is the block's multihash in uppercase
base32 (RFC 4648, no padding), followed by ".data". The CID's version and codec
are not part of the name. Its folder is named after the two characters that
come before the last one of that base32 text.

For example, the block with the CID

    bafkreifn5yxi7nkftsn46b6x26grda57ict7md2xuvfbsgkiahe2e7vnq4

is the file

    3B/CIQK33ROR62ULHE3Z4D5PV4NCGB36QFH6YHVPJKKDEMUQAOJUJ7K3BY.data
`

type caslMarker struct {
	Version   int    `json:"casl"`
	Shard     string `json:"shard"`
	Extension string `json:"extension"`
}

// Marker is the name and content of the file that declares the layout.
func (l Layout) Marker() (name string, content []byte, err error) {
	if l, err = l.Normalize(); err != nil {
		return "", nil, err
	}
	if l.Format == FlatFS {
		return ShardingFile, []byte(l.Shard.String() + "\n"), nil
	}
	content, err = json.Marshal(caslMarker{caslMarkerVersion, l.Shard.Short(), l.Extension})
	return CASLFile, append(content, '\n'), err
}

// Readme is the content of [ReadmeFile], or nil if the layout has none.
func (l Layout) Readme() []byte {
	if !l.Equal(Layout{Format: FlatFS}) {
		return nil
	}
	return []byte(readmeText)
}

// ParseMarker is the inverse of [Layout.Marker]. It forgives what an editor does
// to a file. Its errors match [ErrBadMarker].
func ParseMarker(name string, content []byte) (layout Layout, err error) {
	text := trimText(string(content))
	switch {
	case len(content) > maxMarkerSize:
		err = fmt.Errorf("it is larger than %d bytes", maxMarkerSize)
	case strings.Trim(text, "\x00") == "":
		err = errors.New("it is empty; `casl repair` rebuilds it")
	case strings.Contains(text, "\x00"):
		err = errors.New("it is not UTF-8 text")
	case name == ShardingFile:
		layout.Format = FlatFS
		layout.Shard, err = ParseShardFunc(strings.ToLower(text))
	case name == CASLFile:
		layout, err = parseCASLMarker([]byte(text))
	default:
		err = errors.New("no layout has a marker of that name")
	}
	if err == nil {
		layout, err = layout.Normalize()
	}
	if err != nil {
		return Layout{}, fmt.Errorf("%w %s: %w", ErrBadMarker, name, err)
	}
	return layout, nil
}

func parseCASLMarker(text []byte) (layout Layout, err error) {
	var marker caslMarker
	if err := json.Unmarshal(text, &marker); err != nil {
		return layout, err
	}
	if marker.Version != caslMarkerVersion {
		return layout, fmt.Errorf(`its "casl" version is %d, and this release reads %d`, marker.Version, caslMarkerVersion)
	}
	// A misspelt field would make the store look empty.
	strict := json.NewDecoder(bytes.NewReader(text))
	strict.DisallowUnknownFields()
	if err := strict.Decode(&marker); err != nil {
		return layout, err
	}
	layout = Layout{Format: CASL, Extension: marker.Extension}
	layout.Shard, err = ParseShard(marker.Shard)
	return layout, err
}

// readMarker returns the zero Layout if there is no marker.
func readMarker(ctx context.Context, b backend.Backend) (Layout, error) {
	if _, err := b.Stat(ctx, ConvertingFile); err == nil {
		return Layout{}, fmt.Errorf("%s: %w", b.Location(""), ErrConverting)
	} else if !errors.Is(err, backend.ErrNotFound) {
		return Layout{}, err
	}
	var found Layout
	for _, name := range []string{ShardingFile, CASLFile} {
		content, err := b.Read(ctx, name, maxMarkerSize)
		switch {
		case errors.Is(err, backend.ErrNotFound):
			continue
		case errors.Is(err, backend.ErrTooLarge):
			return Layout{}, fmt.Errorf("%w: %w", ErrBadMarker, err)
		case err != nil:
			return Layout{}, err
		case found.Format != "":
			return Layout{}, fmt.Errorf("%s: %w: %s says flatfs and %s says casl", b.Location(""), ErrMixedLayouts, ShardingFile, CASLFile)
		}
		if found, err = ParseMarker(name, content); err != nil {
			return Layout{}, fmt.Errorf("%s: %w", b.Location(""), err)
		}
	}
	return found, nil
}

// WriteMarker durably declares the layout of a store that has no marker of its
// kind. If it has one, the error matches [backend.ErrExists].
func WriteMarker(ctx context.Context, b backend.Backend, layout Layout) error {
	name, content, err := layout.Marker()
	if err != nil {
		return err
	}
	if err := backend.Create(ctx, b, name, content); err != nil {
		return err
	}
	if readme := layout.Readme(); readme != nil {
		if err := backend.Create(ctx, b, ReadmeFile, readme); !errors.Is(err, backend.ErrExists) {
			return err
		}
	}
	return nil
}
