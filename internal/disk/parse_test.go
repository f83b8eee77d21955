package disk

import (
	"encoding/json"
	"testing"
	"time"
)

func FuzzUsageFile(f *testing.F) {
	f.Add([]byte(`{"diskUsage":8192,"accuracy":"initial-exact"}`), int64(5))
	f.Add([]byte(`{"diskUsage":9223372036854775807,"caslfs":{"exact":9223372036854775807,"counted":1}}`), int64(1))
	f.Add([]byte(`{"diskUsage":3,"caslfs":{"exact":3}}`), int64(-4))
	f.Fuzz(func(t *testing.T, text []byte, delta int64) {
		record := parseUsage(text)
		if record.Bytes < 0 {
			t.Fatalf("parsed %d bytes", record.Bytes)
		}
		total := record.Bytes + delta
		record.set(total, record.exact())
		saved, err := json.Marshal(record)
		again := parseUsage(saved)
		if err != nil || again.Bytes != max(total, 0) || again.exact() != record.exact() || total < 0 && again.exact() {
			t.Fatalf("a total of %d was saved as %s, %v", total, saved, err)
		}
	})
}

func FuzzSessionRecord(f *testing.F) {
	now := time.Date(2027, 1, 2, 3, 4, 5, 6, time.UTC)
	f.Add(span{Since: now, Until: now.Add(lease), Mount: "boot/1"}.record())
	f.Add(span{}.record())
	f.Add(make([]byte, recordSize))
	f.Fuzz(func(t *testing.T, record []byte) {
		window := parseSpan(record)
		if window.open() && !window.Until.After(window.Since) {
			t.Fatalf("parsed the window %v", window)
		}
		window.Mount = "" // ours are short
		if again := parseSpan(window.record()); !again.Since.Equal(window.Since) || !again.Until.Equal(window.Until) {
			t.Fatalf("%v came back as %v", window, again)
		}
	})
}
