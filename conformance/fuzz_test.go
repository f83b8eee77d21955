package conformance

import (
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/caslfs/flatfs/vectors"
)

// Whatever an adapter answers, grading gives a verdict that is safe to print.
func FuzzAnswer(f *testing.F) {
	checks := plan(vectors.Load(), Profiles())
	for i, line := range []string{`{"id":1,"path":"a\\b.c="}`, `{"id":1,"data":[null,""],"cids":[""]}`, `{"id":1,"error":"\u001b"}`, `{"id":1,"path":"/"}`} {
		f.Add(uint16(i*77), []byte(line))
	}
	empty := f.TempDir()
	f.Fuzz(func(t *testing.T, which uint16, line []byte) {
		answer, err := parseResponse(line, 1)
		v := failure("%v", err)
		if err == nil {
			v = checks[int(which)%len(checks)].evaluate(answer, empty)
		}
		text := plain(v.detail) + strings.Join(v.differences, "")
		if (v.status == Pass) != (text == "") || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Errorf("%s: %q", v.status, text)
		}
	})
}

func TestEveryWrongPathIsExplained(t *testing.T) {
	cases := vectors.Load().Paths
	rapid.Check(t, func(t *rapid.T) {
		c := rapid.SampledFrom(cases).Draw(t, "case")
		want := rapid.SampledFrom([]string{c.FlatFS.Path, c.CASL.Path}).Draw(t, "want")
		at := rapid.IntRange(0, len(want)-1).Draw(t, "at")
		got := want[:at] + rapid.StringMatching(`[aAbB=.\\]?`).Draw(t, "edit") + want[at+1:]
		if differences := explain(want, got); (len(differences) == 0) != (got == want) {
			t.Fatalf("%s for %s is explained as %q", got, want, differences)
		}
	})
}
