package journal

import (
	"testing"
	"time"
)

func FuzzSessionRecord(f *testing.F) {
	now := time.Date(2027, 1, 2, 3, 4, 5, 6, time.UTC)
	f.Add(record{Since: now, Until: now.Add(lease), Mount: "boot/1"}.encode())
	f.Add(record{}.encode())
	f.Add(make([]byte, recordSize))
	f.Fuzz(func(t *testing.T, text []byte) {
		window := parseRecord(text)
		if window.open() && !window.Until.After(window.Since) {
			t.Fatalf("parsed the window %v", window)
		}
		window.Mount = "" // ours are short
		if again := parseRecord(window.encode()); !again.Since.Equal(window.Since) || !again.Until.Equal(window.Until) {
			t.Fatalf("%v came back as %v", window, again)
		}
	})
}
