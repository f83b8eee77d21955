package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/cidlist"
)

var errNoCID = errors.New("give a CID, or a list on stdin")

// cids parses all of a command's CIDs before it acts on any. "-" stands for a
// list on stdin, and so does no argument at all.
func (a *app) cids(args []string) ([]cid.Cid, error) {
	if len(args) > 0 {
		return a.readCIDs(args, nil, a.skipMentions)
	} else if a.typing {
		return nil, errNoCID
	}
	cids, err := a.cids([]string{"-"})
	if err == nil && len(cids) == 0 {
		err = errNoCID // most likely an unset shell variable
	}
	return cids, err
}

const rootsFlagHelp = "a `FILE` of roots, one a line, or - for stdin"

// listedRoots joins the roots in the arguments to those in the files of --roots.
func (a *app) listedRoots(args, files []string) ([]cid.Cid, error) {
	return a.readCIDs(args, files, refuseEmpty(a.skipMentions))
}

// rootsToKeep is listedRoots for a command that deletes all else. A CID beside an
// entry may have been meant as a root, so it is one if the store has its block.
func (a *app) rootsToKeep(ctx context.Context, args, files []string) ([]cid.Cid, error) {
	return a.readCIDs(args, files, refuseEmpty(func(file string, list cidlist.List) ([]cid.Cid, error) {
		if len(list.Mentions) == 0 {
			return list.CIDs, nil
		}
		err := a.withStore(ctx, toRead, func(store *flatfs.Store) error {
			kept, skipped, err := list.MentionsToKeep(ctx, store)
			a.warnOfMentions(file, "kept", kept)
			a.warnOfMentions(file, "skipped", skipped)
			for _, mention := range kept {
				list.CIDs = append(list.CIDs, mention.CID)
			}
			return err
		})
		return list.CIDs, err
	}))
}

// chooser picks the CIDs that a command takes from a list.
type chooser func(file string, list cidlist.List) ([]cid.Cid, error)

func (a *app) skipMentions(file string, list cidlist.List) ([]cid.Cid, error) {
	a.warnOfMentions(file, "skipped", list.Mentions)
	return list.CIDs, nil
}

// refuseEmpty is for lists of roots, since an empty file is what a failed command leaves.
func refuseEmpty(choose chooser) chooser {
	return func(file string, list cidlist.List) ([]cid.Cid, error) {
		if len(list.CIDs) == 0 {
			return nil, fmt.Errorf("%s lists no roots", inputName(file))
		}
		return choose(file, list)
	}
}

// readCIDs returns the CIDs in the arguments, where "-" is a list on stdin, and then those in the files.
func (a *app) readCIDs(args, files []string, choose chooser) (cids []cid.Cid, err error) {
	for i, arg := range slices.Concat(args, files) {
		some := make([]cid.Cid, 1)
		if arg == "-" || i >= len(args) {
			some, err = a.readList(arg, choose)
		} else {
			some[0], err = flatfs.ParseCID(arg)
		}
		if err != nil {
			return nil, err
		}
		cids = append(cids, some...)
	}
	return cids, nil
}

func (a *app) readList(file string, choose chooser) ([]cid.Cid, error) {
	input, err := a.openInput(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = input.Close() }()
	list, err := cidlist.Read(input)
	if err != nil {
		return nil, fmt.Errorf("%s, %w", inputName(file), err)
	}
	return choose(file, list)
}

func (a *app) warnOfMentions(file, fate string, mentions []cidlist.Mention) {
	const shown = 20
	for _, mention := range mentions[:min(len(mentions), shown)] {
		a.warn("%s, line %d: %s %s, which is only in a comment, name or remark", inputName(file), mention.Line, fate, mention.CID)
	}
	if len(mentions) > shown {
		a.warn("%s: %s %d more such CIDs", inputName(file), fate, len(mentions)-shown)
	}
}
