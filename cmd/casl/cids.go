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
func (a *app) cids(args []string) (cids []cid.Cid, err error) {
	if len(args) == 0 {
		if a.typing {
			return nil, errNoCID
		}
		if cids, err = a.cids([]string{"-"}); err == nil && len(cids) == 0 {
			err = errNoCID // most likely an unset shell variable
		}
		return cids, err
	}
	for _, arg := range args {
		if arg == "-" {
			list, err := a.readList(arg)
			if err != nil {
				return nil, err
			}
			a.warnOfMentions(arg, "skipped", list.Mentions)
			cids = append(cids, list.CIDs...)
			continue
		}
		c, err := flatfs.ParseCID(arg)
		if err != nil {
			return nil, err
		}
		cids = append(cids, c)
	}
	return cids, nil
}

const rootsFlagHelp = "a `FILE` of roots, one a line, or - for stdin"

// listedRoots joins the roots in the arguments to those in the files of --roots.
func (a *app) listedRoots(args, files []string) ([]cid.Cid, error) {
	return a.readRoots(args, files, func(file string, list cidlist.List) ([]cid.Cid, error) {
		a.warnOfMentions(file, "skipped", list.Mentions)
		return list.CIDs, nil
	})
}

// rootsToKeep is listedRoots for a command that deletes all else. A CID beside an
// entry may have been meant as a root, so it is one if the store has its block.
func (a *app) rootsToKeep(ctx context.Context, args, files []string) ([]cid.Cid, error) {
	return a.readRoots(args, files, func(file string, list cidlist.List) ([]cid.Cid, error) {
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
	})
}

// readRoots refuses an empty file: it is what a failed command leaves.
func (a *app) readRoots(args, files []string, choose func(file string, list cidlist.List) ([]cid.Cid, error)) (roots []cid.Cid, err error) {
	for _, arg := range args {
		if arg == "-" {
			files = append(slices.Clip(files), arg)
			continue
		}
		root, err := flatfs.ParseCID(arg)
		if err != nil {
			return nil, err
		}
		roots = append(roots, root)
	}
	for _, file := range files {
		list, err := a.readList(file)
		if err != nil {
			return nil, err
		} else if len(list.CIDs) == 0 {
			return nil, fmt.Errorf("%s lists no roots", inputName(file))
		}
		chosen, err := choose(file, list)
		if err != nil {
			return nil, err
		}
		roots = append(roots, chosen...)
	}
	return roots, nil
}

func (a *app) readList(file string) (cidlist.List, error) {
	input, err := a.openInput(file)
	if err != nil {
		return cidlist.List{}, err
	}
	defer func() { _ = input.Close() }()
	list, err := cidlist.Read(input)
	if err != nil {
		return list, fmt.Errorf("%s, %w", inputName(file), err)
	}
	return list, nil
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
