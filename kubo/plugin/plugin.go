// Package plugin adds three things to a build of Kubo:
//
//   - the datastore type "casl", and the init profile of that name;
//   - a flush of the blocks before any pin is recorded;
//   - a guard that keeps Kubo's caches from hiding a damaged block.
//
// The last two also serve the type "flatfs". To build it in:
//
//	func init() { loader.Preload(plugin.Plugins...) }
package plugin

import (
	"fmt"

	"github.com/ipfs/kubo/config"
	"github.com/ipfs/kubo/core"
	kubo "github.com/ipfs/kubo/plugin"
	"github.com/ipfs/kubo/repo/fsrepo"
	"go.uber.org/fx"
)

const (
	typeName      = "casl"
	stockTypeName = "flatfs"
)

// Plugins is the list that Kubo's loader expects of a plugin package.
var Plugins = []kubo.Plugin{caslPlugin{}}

type caslPlugin struct{}

var (
	_ kubo.PluginDatastore = caslPlugin{}
	_ kubo.PluginFx        = caslPlugin{}
)

func (caslPlugin) Name() string { return "ds-" + typeName }

func (caslPlugin) Version() string { return "0.1.0" }

func (p caslPlugin) Init(env *kubo.Environment) error {
	if env.Config != nil {
		return fmt.Errorf("the settings in Plugins.Plugins.%s.Config belong in Datastore.Spec", p.Name())
	}
	config.Profiles[typeName] = initProfile(env.Repo)
	return nil
}

func (caslPlugin) DatastoreTypeName() string { return typeName }

func (caslPlugin) DatastoreConfigParser() fsrepo.ConfigFromMap { return parseSettings }

func (caslPlugin) Options(info core.FXNodeInfo) ([]fx.Option, error) {
	return append(info.FXOptions, fx.Decorate(durablePinner, guardBlocks)), nil
}
