package backendtest

import (
	"bytes"
	"fmt"
	"slices"
	"sync"

	"github.com/caslfs/flatfs/backend"
)

func noReplace(s subject) {
	write := func(data []byte, when backend.Durability, paths ...string) error {
		w := backend.Write{Paths: paths, Data: data, IfExists: backend.FailIfDifferent}
		if len(data) > 1<<20 {
			value, err := s.b.Stage(s.ctx, bytes.NewReader(data), false)
			if err != nil {
				return err
			}
			defer value.Discard()
			w.Data, w.Staged = nil, value
		}
		return s.b.Write(s.ctx, []backend.Write{w}, when)
	}
	for round, size := range []int{10, 10, 17 << 20} { // the last is over one part of an S3 upload
		path, when := fmt.Sprint("ab/", round), durabilities[round%2]
		values := [][]byte{noise(size), noise(size)}
		values[1][size-1]++
		results := make([]error, len(values))
		var group sync.WaitGroup
		for i := range values {
			group.Go(func() { results[i] = write(values[i], when, path) })
		}
		group.Wait()
		winner := max(slices.Index(results, nil), 0)
		s.must(results[winner])
		s.wantError("the loser of a race", results[1-winner], backend.ErrExists)
		s.must(write(values[winner], when, path))
		s.wantError("a second name", write(values[1-winner], when, path+"-free", path), backend.ErrExists)
		s.wantFile(path, values[winner])
	}
}
