package backendtest

import (
	"fmt"

	"github.com/caslfs/flatfs/backend"
)

func traits(s subject) {
	describe := func() string {
		traits, dir := s.b.Traits(), "no directory"
		if traits.Local != nil {
			dir = traits.Local.Dir()
		}
		return fmt.Sprintf("parallelism %d, high latency %t, %s", traits.Parallelism, traits.HighLatency, dir)
	}
	fresh := describe()
	s.fill(30)
	used := describe()
	s.must(s.b.Close())
	if closed := describe(); used != fresh || closed != fresh {
		s.Errorf("the traits were %s; after use, %s; and after Close, %s", fresh, used, closed)
	}
}

func location(s subject) {
	taken := map[string]bool{"": true}
	for _, b := range []backend.Backend{s.b, s.another().b} {
		for _, path := range []string{"", "key", "ab/key", "cd/key", "ab/other"} {
			name := b.Location(path)
			if taken[name] || name != b.Location(path) {
				s.Errorf("the location of %q is %q, which is empty, not stable, or also that of another place", path, name)
			}
			taken[name] = true
		}
	}
}
