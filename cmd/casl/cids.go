package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/ipfs/go-cid"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/caslfs/flatfs"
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
			listed, err := readCIDs(a.stdin(), "stdin")
			if err != nil {
				return nil, err
			}
			cids = append(cids, listed...)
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
// An empty file is an error: it is what a failed command leaves.
func (a *app) listedRoots(args, files []string) (roots []cid.Cid, err error) {
	for _, arg := range args {
		if arg == "-" {
			files = append(files, arg)
			continue
		}
		root, err := flatfs.ParseCID(arg)
		if err != nil {
			return nil, err
		}
		roots = append(roots, root)
	}
	for _, file := range files {
		input, err := a.openInput(file)
		if err != nil {
			return nil, err
		}
		listed, err := readCIDs(input, inputName(file))
		_ = input.Close()
		if err != nil {
			return nil, err
		} else if len(listed) == 0 {
			return nil, fmt.Errorf("%s lists no roots", inputName(file))
		}
		roots = append(roots, listed...)
	}
	return roots, nil
}

// readCIDs reads one CID a line. Blank lines and # comments are skipped, and so
// are the words after a CID, as in the output of `ipfs pin ls` and `casl ls -l`.
func readCIDs(r io.Reader, name string) (cids []cid.Cid, err error) {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Split(scanAnyLines)
	number := 0
	for lines.Scan() {
		number++
		line := strings.TrimSpace(lines.Text())
		if line == "" || line[0] == '#' {
			continue
		}
		c, err := parseListLine(line)
		if err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", name, number, err)
		}
		cids = append(cids, c)
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return nil, fmt.Errorf("%s, line %d: longer than %d bytes; want one CID a line", name, number+1, bufio.MaxScanTokenSize)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return cids, nil
}

// scanAnyLines is bufio.ScanLines that also ends a line at a lone CR.
func scanAnyLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if end := bytes.IndexAny(data, "\r\n"); end >= 0 && data[end] == '\r' && end+1 < len(data) && data[end+1] != '\n' {
		return end + 1, data[:end], nil
	}
	return bufio.ScanLines(data, atEOF)
}

func parseListLine(line string) (cid.Cid, error) {
	words := strings.Fields(line)
	c, err := flatfs.ParseCID(words[0])
	if err != nil && len(words) > 1 { // a file's path may have spaces
		if c, wholeErr := flatfs.ParseCID(line); wholeErr == nil {
			return c, nil
		}
	}
	// Dropping a second CID without a word could cost a root its blocks.
	if err == nil && len(words) > 1 && namesAnotherBlock(words[1:], c) {
		return cid.Undef, errors.New("there are several CIDs on the line; want one a line")
	}
	return c, err
}

func namesAnotherBlock(words []string, first cid.Cid) bool {
	const shortestCID = 32 // a shorter word that parses is an ordinary one
	for _, word := range words {
		if word[0] == '#' || word == "through" { // as in "CID indirect through ROOT"
			break
		}
		if c, err := flatfs.ParseCID(word); err == nil && len(word) >= shortestCID && flatfs.Key(c) != flatfs.Key(first) {
			return true
		}
	}
	return false
}
