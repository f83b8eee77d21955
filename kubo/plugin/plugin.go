// Package plugin adds the datastore type "casl" to a build of Kubo, with the init
// profile of that name. It also fits Kubo to a store that reports damage, for the
// types "casl" and "flatfs" alike:
//
//   - a call that changes pins takes effect whole or not at all (pins.go);
//   - blocks are durable before a record names their root (pins.go, roots.go);
//   - GC keeps what lay below a lost block, and passes a damaged leaf (gc.go, history.go);
//   - an MFS entry that cannot be read is not replaced (mfs.go);
//   - `repo verify` deletes only what is damaged (verify.go);
//   - failures are logged, and a short listing fails its command (report.go, listing.go);
//   - `add` skips the second put of each file's root (repeats.go).
//
// To build it in:
//
//	func init() { loader.Preload(plugin.Plugins...) }
package plugin

import (
	"fmt"
	"sync"

	cmds "github.com/ipfs/go-ipfs-cmds"
	logging "github.com/ipfs/go-log/v2"
	"github.com/ipfs/kubo/config"
	"github.com/ipfs/kubo/core"
	"github.com/ipfs/kubo/core/commands"
	kubo "github.com/ipfs/kubo/plugin"
	"github.com/ipfs/kubo/repo/fsrepo"
	"go.uber.org/fx"

	"github.com/caslfs/flatfs/kubohook"
)

var log = logging.Logger("caslfs")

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
	kubohook.Register(noteStore)
	return wrapCommands()
}

// Help is printed before any plugin's Init.
func init() { commands.RepoCmd.Subcommands["verify"].Helptext.ShortDescription = verifyHelp }

// wrapCommands changes Kubo's command tree, which a process has one of.
var wrapCommands = sync.OnceValue(func() error {
	for _, wrapper := range []struct {
		path []string
		wrap func(cmds.Function) cmds.Function
	}{
		{[]string{"add"}, checkToFiles},
		{[]string{"add"}, rememberPuts},
		{[]string{"files", "chroot"}, flushBeforeChroot},
		{[]string{"files", "cp"}, checkCopy},
		{[]string{"files", "mkdir"}, checkMkdir},
		{[]string{"files", "mv"}, checkMove},
		{[]string{"files", "write"}, undoFailedWrite},
		{[]string{"refs", "local"}, failIfListingIsShort},
		{[]string{"repo", "gc"}, failIfListingIsShort},
		{[]string{"repo", "stat"}, failIfListingIsShort},
		{[]string{"repo", "verify"}, replaceVerify},
	} {
		command, err := commands.Root.Get(wrapper.path)
		if err != nil {
			return fmt.Errorf("this version of Kubo does not fit the plugin: %w", err)
		}
		command.Run = wrapper.wrap(command.Run)
	}
	return nil
})

func (caslPlugin) DatastoreTypeName() string { return typeName }

func (caslPlugin) DatastoreConfigParser() fsrepo.ConfigFromMap { return parseSettings }

func (caslPlugin) Options(info core.FXNodeInfo) ([]fx.Option, error) {
	return append(info.FXOptions,
		fx.Decorate(newAtomicPinner, baseBlocks, newGCBlocks, wrapRepo),
		fx.Provide(historyOf),
		fx.Invoke(claimStore),
	), nil
}
