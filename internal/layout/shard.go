package layout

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

	// maxNameLength is the longest file or directory name on common file systems.
	maxNameLength = 255
	byteOrderMark = "\ufeff"
)

// defaultShard is the shard function of both layouts, unless a marker names another.
var defaultShard = NextToLast(2)

// ShardFunc maps a name, without slash or extension, to its directory.
type ShardFunc func(string) string

// Shard is a rule that picks a name's directory. Its length must be from 1 to
// 255; a store refuses any other.
type Shard struct {
	rule   string
	length int
}

// Prefix shards on a name's first n characters, padded on the right with "_".
func Prefix(n int) *Shard { return &Shard{prefixShard, n} }

// Suffix shards on a name's last n characters, padded on the left with "_".
func Suffix(n int) *Shard { return &Shard{suffixShard, n} }

// NextToLast shards on the n characters before a name's last, padded on the
// left with "_". The last base32 character holds fewer bits than the others.
func NextToLast(n int) *Shard { return &Shard{nextToLastShard, n} }

// ParseShardFunc parses an identifier as the SHARDING file has it, such as
// "/repo/flatfs/shard/v1/next-to-last/2".
func ParseShardFunc(id string) (*Shard, error) {
	id = TrimText(id)
	short, ok := strings.CutPrefix(id, shardIDPrefix)
	if !ok {
		return nil, fmt.Errorf("shard function %.80q does not start with %s", id, shardIDPrefix)
	}
	return parseShortShard(short)
}

// ParseShard parses a shard function as people type it: "next-to-last/2", or
// the whole identifier, in either letter case.
func ParseShard(text string) (*Shard, error) {
	return parseShortShard(strings.TrimPrefix(strings.ToLower(TrimText(text)), shardIDPrefix))
}

func parseShortShard(short string) (*Shard, error) {
	rule, number, _ := strings.Cut(short, "/")
	length, err := strconv.Atoi(number)
	if err != nil {
		return nil, fmt.Errorf("shard function %.80q: want a rule and a length, as in next-to-last/2", short)
	}
	shard := &Shard{rule, length}
	if err := shard.validate(); err != nil {
		return nil, err
	}
	return shard, nil
}

// TrimText removes the byte-order mark and white space that editors put around a line.
func TrimText(text string) string {
	return strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark))
}

func (s *Shard) validate() error {
	if s.rule != prefixShard && s.rule != suffixShard && s.rule != nextToLastShard {
		return fmt.Errorf("unknown shard function %.80q: want prefix, suffix or next-to-last", s.rule)
	}
	if s.length < 1 || s.length > maxNameLength {
		return fmt.Errorf("shard function %s: the length must be from 1 to %d", s.Short(), maxNameLength)
	}
	return nil
}

// String is the identifier that the SHARDING file holds.
func (s *Shard) String() string { return shardIDPrefix + s.Short() }

// Short is the rule and length, such as "next-to-last/2".
func (s *Shard) Short() string { return s.rule + "/" + strconv.Itoa(s.length) }

// Len is the length of the directory names.
func (s *Shard) Len() int { return s.length }

// Func returns the rule as a function. With an invalid length it yields "".
func (s *Shard) Func() ShardFunc {
	if s.validate() != nil {
		return func(string) string { return "" }
	}
	return func(name string) string { return string(appendShard(nil, s, name)) }
}

func appendShard[T string | []byte](dst []byte, s *Shard, name T) []byte {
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

// holds says whether name belongs in dir.
func (s *Shard) holds(dir, name string) bool {
	var buf [8]byte
	return string(appendShard(buf[:0], s, name)) == dir
}
