package flatfs

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	shardIDPrefix = "/repo/flatfs/shard/v1/"

	prefixShard     = "prefix"
	suffixShard     = "suffix"
	nextToLastShard = "next-to-last"

	// maxNameLength is the longest file or folder name on common file systems.
	maxNameLength = 255
	byteOrderMark = "\ufeff"
)

// The default shard function of both layouts, and its identifier.
var (
	IPFS_DEF_SHARD     = NextToLast(2)
	IPFS_DEF_SHARD_STR = IPFS_DEF_SHARD.String()
)

// ShardFunc maps a name, without slash or extension, to its folder.
type ShardFunc func(string) string

// ShardIdV1 is a rule that picks a name's folder. Its length must be from 1 to
// 255; a store refuses any other.
type ShardIdV1 struct {
	rule   string
	length int
}

// Prefix shards on a name's first n characters, padded on the right with "_".
func Prefix(n int) *ShardIdV1 { return &ShardIdV1{prefixShard, n} }

// Suffix shards on a name's last n characters, padded on the left with "_".
func Suffix(n int) *ShardIdV1 { return &ShardIdV1{suffixShard, n} }

// NextToLast shards on the n characters before a name's last, padded on the
// left with "_". The last base32 character holds fewer bits than the others.
func NextToLast(n int) *ShardIdV1 { return &ShardIdV1{nextToLastShard, n} }

// ParseShardFunc parses an identifier as the SHARDING file has it, such as
// "/repo/flatfs/shard/v1/next-to-last/2".
func ParseShardFunc(id string) (*ShardIdV1, error) {
	id = trimText(id)
	short, ok := strings.CutPrefix(id, shardIDPrefix)
	if !ok {
		return nil, fmt.Errorf("shard function %.80q does not start with %s", id, shardIDPrefix)
	}
	return parseShortShard(short)
}

// ParseShard parses a shard function as people type it: "next-to-last/2", or
// the whole identifier, in either letter case.
func ParseShard(text string) (*ShardIdV1, error) {
	return parseShortShard(strings.TrimPrefix(strings.ToLower(trimText(text)), shardIDPrefix))
}

func parseShortShard(short string) (*ShardIdV1, error) {
	rule, number, _ := strings.Cut(short, "/")
	length, err := strconv.Atoi(number)
	if err != nil {
		return nil, fmt.Errorf("shard function %.80q: want a rule and a length, as in next-to-last/2", short)
	}
	shard := &ShardIdV1{rule, length}
	if err := shard.validate(); err != nil {
		return nil, err
	}
	return shard, nil
}

// trimText removes what editors put around a line.
func trimText(text string) string {
	return strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark))
}

func (s *ShardIdV1) validate() error {
	if s.rule != prefixShard && s.rule != suffixShard && s.rule != nextToLastShard {
		return fmt.Errorf("unknown shard function %.80q: want prefix, suffix or next-to-last", s.rule)
	}
	if s.length < 1 || s.length > maxNameLength {
		return fmt.Errorf("shard function %s: the length must be from 1 to %d", s.Short(), maxNameLength)
	}
	return nil
}

// String is the identifier that the SHARDING file holds.
func (s *ShardIdV1) String() string { return shardIDPrefix + s.Short() }

// Short is the rule and length, such as "next-to-last/2".
func (s *ShardIdV1) Short() string { return s.rule + "/" + strconv.Itoa(s.length) }

// Len is the length of the folder names.
func (s *ShardIdV1) Len() int { return s.length }

// Func returns the rule as a function. With an invalid length it yields "".
func (s *ShardIdV1) Func() ShardFunc {
	if s.validate() != nil {
		return func(string) string { return "" }
	}
	return func(name string) string { return string(appendShard(nil, s, name)) }
}

func appendShard[T string | []byte](dst []byte, s *ShardIdV1, name T) []byte {
	start := 0
	switch s.rule {
	case suffixShard:
		start = len(name) - s.length
	case nextToLastShard:
		start = len(name) - s.length - 1
	}
	if start >= 0 && start+s.length <= len(name) {
		return append(dst, name[start:start+s.length]...)
	}
	for i := start; i < start+s.length; i++ {
		if i < 0 || i >= len(name) {
			dst = append(dst, '_')
		} else {
			dst = append(dst, name[i])
		}
	}
	return dst
}

// holds says whether name belongs in folder.
func (s *ShardIdV1) holds(folder, name string) bool {
	var buf [8]byte
	return string(appendShard(buf[:0], s, name)) == folder
}
