package layout

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/caslfs/flatfs/backend"
)

const (
	caslMarkerVersion = 1
	// MaxMarkerSize is the size limit of a marker and of a codec's file.
	MaxMarkerSize = 4 << 10
	// maxMarkerRead is higher, so that a later release's larger marker is not taken for damage.
	maxMarkerRead = 64 << 10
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
	text := TrimText(string(content))
	switch {
	case len(content) > MaxMarkerSize:
		err = fmt.Errorf("it is larger than %d bytes", MaxMarkerSize)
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

// Marker is what a store has under the name of one format's marker.
type Marker struct {
	Present bool
	// Layout is zero if the file is damaged.
	Layout  Layout
	Content []byte
	damage  error
}

// ReadMarker fails if it cannot look, or if a later release wrote the file. Damage is no error.
func ReadMarker(ctx context.Context, b backend.Backend, format Format) (Marker, error) {
	m, err := readMarker(ctx, b, format)
	if m.damage != nil && fromLaterRelease(m.Content) {
		return Marker{}, m.damage
	}
	return m, err
}

func readMarker(ctx context.Context, b backend.Backend, format Format) (Marker, error) {
	content, err := b.Read(ctx, MarkerFiles[format], maxMarkerRead)
	switch {
	case errors.Is(err, backend.ErrNotFound):
		return Marker{}, nil
	case errors.Is(err, backend.ErrTooLarge):
		return Marker{Present: true, damage: fmt.Errorf("%w: %w", ErrBadMarker, err)}, nil
	case errors.Is(err, syscall.ELOOP), errors.Is(err, syscall.EIO):
		return Marker{Present: true, damage: err}, nil
	case err != nil:
		return Marker{}, err
	}
	layout, err := ParseMarker(MarkerFiles[format], content)
	if err != nil {
		err = fmt.Errorf("%s: %w", b.Location(""), err)
	}
	return Marker{Present: true, Layout: layout, Content: content, damage: err}, nil
}

func fromLaterRelease(content []byte) bool {
	var marker struct {
		Version float64 `json:"casl"`
	}
	return json.Unmarshal([]byte(TrimText(string(content))), &marker) == nil && marker.Version > caslMarkerVersion
}

// Declares says whether every reader takes the marker for the layout's.
// go-ds-flatfs forgives only spaces around SHARDING's text.
func (m Marker) Declares(layout Layout) bool {
	_, want, _ := layout.Marker()
	return m.Layout.Equal(layout) && (layout.Format != FlatFS || bytes.Equal(bytes.TrimSpace(m.Content), bytes.TrimSpace(want)))
}

// Declared returns the layout that a store's marker declares, or the zero Layout
// if it has none. Damage, a second marker and an unfinished conversion are errors.
func Declared(ctx context.Context, b backend.Backend) (Layout, error) {
	if err := checkNotConverting(ctx, b); err != nil {
		return Layout{}, err
	}
	sharding, err := readMarker(ctx, b, FlatFS)
	if err = cmp.Or(err, sharding.damage); err != nil {
		return Layout{}, err
	}
	casl, err := readMarker(ctx, b, CASL)
	if sharding.Present && casl.Present {
		return Layout{}, fmt.Errorf("%s: %w: %s says flatfs and %s says casl", b.Location(""), ErrMixedLayouts, ShardingFile, CASLFile)
	} else if err = cmp.Or(err, casl.damage); err != nil {
		return Layout{}, err
	}
	return cmp.Or(sharding.Layout, casl.Layout), nil
}

func checkNotConverting(ctx context.Context, b backend.Backend) error {
	_, err := b.Stat(ctx, ConvertingFile)
	if err == nil {
		return fmt.Errorf("%s: %w", b.Location(""), ErrConverting)
	} else if errors.Is(err, backend.ErrNotFound) {
		return nil
	}
	return err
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
