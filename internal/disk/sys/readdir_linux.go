package sys

import (
	"encoding/binary"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// The fields of struct linux_dirent64, the same on every architecture.
const (
	direntLength = 16
	direntType   = 18
	direntName   = 19
)

type direntBuffer struct {
	// raw takes a shard of a million-block store in a single call.
	raw     [128 << 10]byte
	entries []Entry
}

var direntBuffers = sync.Pool{New: func() any { return new(direntBuffer) }}

func (t *tuned) ReadDir(name string, visit func([]Entry) error) error {
	fd, err := t.openToRead(name, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	buf := direntBuffers.Get().(*direntBuffer)
	defer direntBuffers.Put(buf)
	for {
		n, err := unix.Getdents(fd, buf.raw[:])
		if interrupted(err) {
			continue
		}
		if err != nil || n == 0 {
			return err
		}
		buf.entries = appendDirents(buf.entries[:0], buf.raw[:n])
		if err := visit(buf.entries); err != nil {
			return err
		}
	}
}

func appendDirents(entries []Entry, buf []byte) []Entry {
	text := string(buf) // one allocation for all the names
	for at := 0; at < len(buf); {
		end := at + int(binary.NativeEndian.Uint16(buf[at+direntLength:]))
		name := text[at+direntName : end]
		name = name[:strings.IndexByte(name, 0)]
		if name != "." && name != ".." {
			entries = append(entries, Entry{Name: name, Type: direntTypeOf(buf[at+direntType])})
		}
		at = end
	}
	return entries
}

func direntTypeOf(code byte) Type {
	switch code {
	case unix.DT_REG:
		return Regular
	case unix.DT_DIR:
		return Dir
	case unix.DT_LNK, unix.DT_UNKNOWN:
		return Unknown
	}
	return Special
}
