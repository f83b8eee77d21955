package plugin

import (
	"errors"

	"github.com/ipfs/kubo/config"
	"github.com/ipfs/kubo/repo/fsrepo"

	"github.com/caslfs/flatfs"
)

// initProfile changes the block store alone, so it can follow another datastore
// profile, as in --profile=flatfs-pebbleds,casl.
func initProfile(repoPath string) config.Profile {
	return config.Profile{
		Description: "Stores blocks in the CASL layout, which stock Kubo cannot open.",
		InitOnly:    true,
		Transform: func(c *config.Config) error {
			// Kubo does not enforce InitOnly, and the repo would no longer open.
			if fsrepo.IsInitialized(repoPath) {
				return errors.New("the casl profile is for `ipfs init`; `casl convert --to casl` changes an existing repo")
			}
			spec := ourSpec(c.Datastore.Spec)
			if spec == nil {
				return errors.New("the casl profile needs a Datastore.Spec that keeps blocks in flatfs")
			}
			spec["type"], spec["layout"] = typeName, string(flatfs.CASL)
			return nil
		},
	}
}

// ourSpec finds the datastore of type flatfs or casl in a Datastore.Spec, or returns nil.
func ourSpec(spec map[string]any) map[string]any {
	if spec["type"] == typeName || spec["type"] == stockTypeName {
		return spec
	}
	if child, ok := spec["child"].(map[string]any); ok {
		return ourSpec(child)
	}
	mounts, _ := spec["mounts"].([]any)
	for _, mount := range mounts {
		mount, _ := mount.(map[string]any)
		if found := ourSpec(mount); found != nil {
			return found
		}
	}
	return nil
}
