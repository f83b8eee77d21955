package journal

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"
)

// recordSize is within one sector, so a record is replaced whole or not at all.
const recordSize = 256

// record is the content of a session file. The zero value has no window.
type record struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Mount is the writer's [sys.Traits.Mount], unless a flush has failed.
	Mount string `json:"mount,omitempty"`
	// Hashed says that files without a checksum attribute were named in the window.
	// If not, such a file is someone else's, and may be an encrypting wrapper's.
	Hashed bool `json:"hashed,omitempty"`
	// Inode is the session file's own. It helps to tell a store from a copy.
	Inode uint64 `json:"inode,omitempty"`
}

func (r record) open() bool { return !r.Since.IsZero() }

func (r record) covers(created time.Time) bool {
	return !created.Before(r.Since) && !created.After(r.Until)
}

func (r record) encode() []byte {
	text, _ := json.Marshal(r) // fails only past the year 9999, and leaves the record blank
	return append(text, bytes.Repeat([]byte{' '}, recordSize-len(text))...)
}

// parseRecord takes anything unreadable for no window: a writer enters one only
// after its record is durable.
func parseRecord(text []byte) record {
	var r record
	if json.Unmarshal(text, &r) != nil || !r.Until.After(r.Since) {
		return record{}
	}
	return r
}

// compareBoots says whether two mounts are of one boot, if that is known.
func compareBoots(mount, other string) (same, known bool) {
	boot, _, _ := strings.Cut(mount, "/")
	otherBoot, _, _ := strings.Cut(other, "/")
	known = boot != "" && otherBoot != ""
	return known && boot == otherBoot, known
}
