// Command ipfs is Kubo on the caslfs block store. It runs any repo that stock
// Kubo runs, and those with the datastore type "casl".
package main

import (
	"os"

	"github.com/ipfs/kubo/cmd/ipfs/kubo"
	"github.com/ipfs/kubo/plugin/loader"

	"github.com/caslfs/flatfs/kubo/plugin"
)

func init() { loader.Preload(plugin.Plugins...) }

func main() { os.Exit(kubo.Start(kubo.BuildDefaultEnv)) }
