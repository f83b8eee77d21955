package cidlist

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ipfs/go-cid"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/cidscan"
)

var (
	// noEntry is the heading of `ipfs ls -v` or of a column, the totals of
	// `ipfs dag import --stats`, or an empty row of a spreadsheet.
	noEntry = regexp.MustCompile(`^(?:Hash +Size +Name|"?(?i:cids?|roots?)"?|Imported \d+ blocks \(\d+ bytes\)|[,;"\s]+)$`)
	// label is what `ipfs add`, `ipfs pin add` and `ipfs dag import` print before a CID.
	label = regexp.MustCompile(`^(added|pinned|Pinned root)\s+`)
	// beforeName is what `ipfs pin ls`, `ipfs ls` and `casl ls -l` print between a CID and free text.
	beforeName = regexp.MustCompile(`^(?: (?:recursive|direct|indirect through) |\s+\d+\s| +- +.*/$)`)
	comment    = regexp.MustCompile(`\s#`)
)

func (p *parser) parseLine(line string) error {
	line = strings.TrimRightFunc(line, isBlank)
	if line[0] == '#' {
		p.mention(line, true)
		return nil
	}
	if c, err := flatfs.DecodeCID(line); err == nil { // most lines, and far quicker than the patterns
		p.CIDs = append(p.CIDs, c)
		return nil
	}
	if noEntry.MatchString(line) {
		return nil
	}
	prefix := label.FindString(line)
	c, rest, err := cutCID(line[len(prefix):])
	if err != nil {
		return explain(line[len(prefix):], err)
	}
	p.CIDs = append(p.CIDs, c)

	free := len(rest)
	if strings.HasPrefix(prefix, "added") && strings.HasPrefix(rest, " ") || beforeName.MatchString(rest) {
		free = 0
	} else if mark := comment.FindStringIndex(rest); mark != nil {
		free = mark[0]
	}
	if err := checkOnly(c, cidscan.Find(rest[:free])); err != nil {
		return err
	}
	p.mention(rest[free:], false)
	return nil
}

// cutCID parses the CID that a line starts with, in any form that [flatfs.ParseCID] takes.
func cutCID(line string) (c cid.Cid, rest string, err error) {
	word := line
	if end := strings.IndexFunc(line, isBlank); end >= 0 {
		word = line[:end]
	}
	if c, err = flatfs.ParseCID(word); err == nil {
		return c, line[len(word):], nil
	}
	cell := word
	if end := strings.IndexAny(word, ",;"); end >= 0 {
		cell = word[:end]
	}
	for _, text := range []string{cell, line} { // a file's path may have spaces
		if c, err := flatfs.ParseCID(text); err == nil {
			return c, line[len(text):], nil
		}
	}
	return cid.Undef, "", err
}

// checkOnly fails if a match is anything but c.
func checkOnly(c cid.Cid, matches []cidscan.Match) error {
	for _, match := range matches {
		if !match.CID.Defined() {
			return fmt.Errorf("%.100q looks like a second CID, mistyped; want one a line", match.Text)
		} else if !match.Repeats(c) {
			return errors.New("there are several CIDs on the line; want one a line")
		}
	}
	return nil
}

// explain says what is wrong with a line, where that is more than its first word.
func explain(line string, err error) error {
	if strings.ContainsRune(line, 0) {
		return errors.New("it has a NUL byte; want one CID a line, as UTF-8 or as UTF-16 with a byte order mark")
	}
	matches := cidscan.Find(line)
	valid := slices.IndexFunc(matches, func(m cidscan.Match) bool { return m.CID.Defined() })
	if len(matches) == 0 {
		return fmt.Errorf("%w; a line that lists no CID must start with #", err)
	} else if valid < 0 {
		return err
	}
	if before, _, _ := strings.Cut(line, matches[valid].Text); strings.ContainsAny(before, " \t,;") {
		err = fmt.Errorf("%.60q comes before the CID; want the CID first", before)
	}
	return cmp.Or(checkOnly(matches[valid].CID, matches), err)
}
