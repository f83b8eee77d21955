package usage

import (
	"encoding/json"
	"testing"
)

func FuzzUsageFile(f *testing.F) {
	f.Add([]byte(`{"diskUsage":8192,"accuracy":"initial-exact"}`), int64(5))
	f.Add([]byte(`{"diskUsage":9223372036854775807,"caslfs":{"exact":9223372036854775807,"counted":1}}`), int64(1))
	f.Add([]byte(`{"diskUsage":3,"caslfs":{"exact":3}}`), int64(-4))
	f.Fuzz(func(t *testing.T, text []byte, delta int64) {
		r := parse(text)
		if r.Bytes < 0 {
			t.Fatalf("parsed %d bytes", r.Bytes)
		}
		total := r.Bytes + delta
		r.set(total, r.exact())
		saved, err := json.Marshal(r)
		again := parse(saved)
		if err != nil || again.Bytes != max(total, 0) || again.exact() != r.exact() || total < 0 && again.exact() {
			t.Fatalf("a total of %d was saved as %s, %v", total, saved, err)
		}
	})
}
