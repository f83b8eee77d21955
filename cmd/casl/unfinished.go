package main

import (
	"context"
	"fmt"
	"time"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/admin"
	"github.com/caslfs/flatfs/internal/display"
	"github.com/caslfs/flatfs/internal/location"
)

// adviceTimeout keeps a bucket that has stopped answering from holding up an error message.
const adviceTimeout = 10 * time.Second

// unfinishedAdvice gives the commands that end a store's unfinished conversion, or "" if it has none.
func unfinishedAdvice(ctx context.Context, place location.Location) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), adviceTimeout)
	defer cancel()
	pending, err := admin.Unfinished(ctx, place)
	if err != nil {
		return ""
	}
	store := display.ShellWord(place.Blocks)
	if place.Repo != nil { // whose config changes too
		store = display.ShellWord(place.Repo.Root)
	}
	finish := fmt.Sprintf("casl --store %s convert %s", store, convertFlags(pending.To))
	if pending.Source != "" {
		finish = fmt.Sprintf("casl --store %s convert %s %s", display.ShellWord(pending.Source), convertFlags(pending.To), store)
	}
	back := "--undo"
	if pending.Reverses(pending.Back) {
		back = convertFlags(pending.Back)
	}
	return fmt.Sprintf("to finish the conversion: %s\nto reverse it: casl --store %s convert %s", finish, store, back)
}

// adviseOnUnfinished follows the error of a command that found its store in mid-conversion.
func (a *app) adviseOnUnfinished(ctx context.Context) {
	if place, err := a.location(); err == nil {
		if advice := unfinishedAdvice(ctx, place); advice != "" {
			a.warn("%s", advice)
		}
	}
}

func convertFlags(layout flatfs.Layout) string {
	flags := fmt.Sprintf("--to %s --shard %s", layout.Format, layout.Shard.Short())
	if layout.Format == flatfs.CASL && layout.Extension != "" {
		flags += " --ext " + layout.Extension
	}
	return flags
}
