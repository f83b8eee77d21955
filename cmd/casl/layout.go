package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/caslfs/flatfs"
)

// layoutFlags are the flags that describe a layout.
type layoutFlags struct{ format, shard, extension string }

func (f *layoutFlags) register(command *cobra.Command, formatFlag, defaultFormat string) {
	command.Flags().StringVar(&f.format, formatFlag, defaultFormat, "casl or flatfs")
	command.Flags().StringVar(&f.shard, "shard", flatfs.IPFS_DEF_SHARD.Short(), "prefix/N, suffix/N or next-to-last/N")
	command.Flags().StringVar(&f.extension, "ext", "", "an extension for every CASL file, such as .data")
	completeFrom(command, formatFlag, string(flatfs.CASL), string(flatfs.FlatFS))
	completeFrom(command, "shard", "next-to-last/2", "next-to-last/3")
}

func (f *layoutFlags) layout() (flatfs.Layout, error) {
	shard, err := flatfs.ParseShard(f.shard)
	if err != nil {
		return flatfs.Layout{}, err
	}
	layout := flatfs.Layout{Format: flatfs.Format(strings.ToLower(strings.TrimSpace(f.format))), Shard: shard}
	if f.extension != "" {
		layout.Extension = "." + strings.TrimPrefix(f.extension, ".")
	}
	return layout.Normalize()
}
