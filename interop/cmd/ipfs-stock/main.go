// Command ipfs-stock is unmodified Kubo, for tests and benchmarks. Kubo's own
// go.mod has a replace line, so `go install` cannot build it.
package main

import (
	"os"

	"github.com/ipfs/kubo/cmd/ipfs/kubo"
)

func main() { os.Exit(kubo.Start(kubo.BuildDefaultEnv)) }
