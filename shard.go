package flatfs

import "github.com/caslfs/flatfs/internal/layout"

// ShardIdV1 is a rule that picks a name's directory. Its length must be from 1 to
// 255; a store refuses any other. Its methods are:
//
//	String() string   // the identifier that the SHARDING file holds
//	Short() string    // the rule and length, such as "next-to-last/2"
//	Len() int         // the length of the directory names
//	Func() ShardFunc  // the rule as a function
type ShardIdV1 = layout.Shard

// ShardFunc maps a name, without slash or extension, to its directory.
type ShardFunc = layout.ShardFunc

// The default shard function of both layouts, and its identifier.
var (
	IPFS_DEF_SHARD     = NextToLast(2)
	IPFS_DEF_SHARD_STR = IPFS_DEF_SHARD.String()
)

// Prefix shards on a name's first n characters, padded on the right with "_".
func Prefix(n int) *ShardIdV1 { return layout.Prefix(n) }

// Suffix shards on a name's last n characters, padded on the left with "_".
func Suffix(n int) *ShardIdV1 { return layout.Suffix(n) }

// NextToLast shards on the n characters before a name's last, padded on the
// left with "_". The last base32 character holds fewer bits than the others.
func NextToLast(n int) *ShardIdV1 { return layout.NextToLast(n) }

// ParseShardFunc parses an identifier as the SHARDING file has it, such as
// "/repo/flatfs/shard/v1/next-to-last/2".
func ParseShardFunc(id string) (*ShardIdV1, error) { return layout.ParseShardFunc(id) }

// ParseShard parses a shard function as people type it: "next-to-last/2", or
// the whole identifier, in either letter case.
func ParseShard(text string) (*ShardIdV1, error) { return layout.ParseShard(text) }
