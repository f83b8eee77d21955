package links

import "github.com/caslfs/flatfs/internal/testkit/dagtest"

var (
	cidOf    = dagtest.CID
	rawCID   = dagtest.RawCID
	cborList = dagtest.CBORList
	nested   = dagtest.Nested
	promptly = dagtest.Promptly
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
