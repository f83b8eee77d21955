// Package location turns what a user gives as a store into something to open.
package location

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/kuborepo"
	"github.com/caslfs/flatfs/s3"
)

// Location is where a store is.
type Location struct {
	// Blocks is the root of the store itself: a directory, or s3://bucket/prefix.
	Blocks string
	// Repo is the Kubo repo that the store belongs to, or nil.
	Repo *kuborepo.Repo
	// InBucket says that Blocks is on S3.
	InBucket bool

	// otherRepo is a second repo that has claimed the store. That happens when Repo is
	// a copy of it, and the blocks of both are a link to one directory.
	otherRepo *kuborepo.Repo
	// unknownRepo says why the store may belong to a repo though Repo is nil.
	unknownRepo error
}

// Parse takes a store's directory, a Kubo repo or s3://bucket/prefix. None needs to exist.
func Parse(text string) (Location, error) {
	if text == "" {
		return Location{}, errors.New("the store's location is empty")
	}
	if kuborepo.InBucket(text) {
		return parseBucket(text, nil)
	}
	if scheme, _, ok := strings.Cut(text, "://"); ok && !strings.ContainsAny(scheme, `/\`) {
		return Location{}, fmt.Errorf("a store cannot be at a %.20q URL; it is a folder or s3://bucket/prefix", scheme)
	}
	// Shells leave the tilde alone in --store=~/.ipfs.
	if text == "~" || strings.HasPrefix(text, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return Location{}, err
		}
		text = filepath.Join(home, text[1:])
	}
	repo, err := kuborepo.Find(text)
	if err != nil || repo == nil {
		return Location{Blocks: text}, err
	}
	if kuborepo.InBucket(repo.Blocks) {
		return parseBucket(repo.Blocks, repo)
	}
	return Location{Blocks: repo.Blocks, Repo: repo}, nil
}

func parseBucket(text string, repo *kuborepo.Repo) (Location, error) {
	url, err := s3.ParseURL(text)
	if err != nil {
		return Location{}, err
	}
	return Location{Blocks: url.String(), Repo: repo, InBucket: true}, nil
}

// Same says whether two locations are one store.
func (l Location) Same(other Location) bool { return kuborepo.SameStore(l.Blocks, other.Blocks) }

// Backend opens the location whatever it holds. Kubo's own store is never created.
func (l Location) Backend(ctx context.Context, opts flatfs.Options) (backend.Backend, error) {
	if !l.InBucket {
		opts.Create = opts.Create && l.Repo == nil
		b, err := flatfs.OpenFolder(l.Blocks, opts)
		return b, l.explain(err)
	}
	b, err := s3.Open(ctx, l.Blocks, s3.Config{ReadOnly: opts.ReadOnly, MustExist: !opts.Create || opts.ReadOnly})
	if errors.Is(err, fs.ErrNotExist) { // an empty prefix is like a missing directory
		return nil, l.explain(flatfs.ErrDatastoreDoesNotExist)
	} else if err != nil {
		return nil, err
	}
	return b, nil
}

// Open opens the store.
func (l Location) Open(ctx context.Context, opts flatfs.Options) (*flatfs.Store, error) {
	if opts.Layout.Format != "" {
		if _, err := opts.Layout.Normalize(); err != nil { // before a directory is made for it
			return nil, err
		}
	}
	opts.Create = opts.Create && l.Repo == nil
	b, err := l.Backend(ctx, opts)
	if err != nil {
		return nil, err
	}
	store, err := flatfs.NewStore(ctx, b, opts)
	return store, l.explain(err)
}

// explain adds the place to the errors that the library returns bare.
func (l Location) explain(err error) error {
	switch {
	case errors.Unwrap(err) != nil: // it has the place already
	case errors.Is(err, flatfs.ErrDatastoreDoesNotExist):
		return fmt.Errorf("no store at %s: %w", l.Blocks, err)
	case errors.Is(err, flatfs.ErrShardingFileMissing):
		return fmt.Errorf("%s: %w", l.Blocks, err)
	}
	return err
}
