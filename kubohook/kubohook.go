// Package kubohook connects the drop-in for go-ds-flatfs to the Kubo plugin.
// They are separate modules, and neither can import the other. Programs have no
// use for this package.
package kubohook

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/internal/callstack"
	_ "github.com/caslfs/flatfs/internal/logs/golog" // for the drop-in and the plugin alike
)

// kuboFlatFS is the package through which Kubo opens a datastore of type flatfs.
const kuboFlatFS = "github.com/ipfs/kubo/plugin/plugins/flatfs."

var errNoPlugin = errors.New(`this Kubo runs on caslfs without the plugin ds-casl, so one damaged block could cost it a pin. ` +
	`Import "github.com/caslfs/flatfs/kubo/plugin", add the line

	func init() { loader.Preload(plugin.Plugins...) }

to its main package, and leave Plugins.Plugins.ds-casl.Disabled out of the config file`)

// Listener hears of a store that Kubo has opened, with the path that Kubo gave.
type Listener func(path string, store *flatfs.Store)

var plugin atomic.Pointer[Listener]

// Register says that the plugin is loaded.
func Register(opened Listener) { plugin.Store(&opened) }

// OpenStore is [flatfs.OpenStore]. If the caller is Kubo it also tells the
// plugin, and refuses if there is none: Kubo mishandles errors that go-ds-flatfs
// never returns.
func OpenStore(ctx context.Context, path string, opts flatfs.Options) (*flatfs.Store, error) {
	if !callstack.Includes(kuboFlatFS) {
		return flatfs.OpenStore(ctx, path, opts)
	}
	opened := plugin.Load()
	if opened == nil {
		return nil, errNoPlugin
	}
	store, err := flatfs.OpenStore(ctx, path, opts)
	if err == nil {
		(*opened)(path, store)
	}
	return store, err
}
