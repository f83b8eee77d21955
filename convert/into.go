package convert

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caslfs/flatfs"
	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/kuborepo"
	"github.com/caslfs/flatfs/internal/layout"
	"github.com/caslfs/flatfs/internal/maintenance"
	"github.com/caslfs/flatfs/internal/owner"
)

// Into gives target every block of source, which it does not change: as hard
// links on one file system, and otherwise as copies. The target must be empty,
// or a store of the layout opts.To, which keeps the blocks that it has.
//
// A remote target never gets a block that does not match its hash. If there are
// any that it has no healthy copy of, Into copies the rest, and fails unfinished
// with [flatfs.ErrCorrupt]. If the target has other bytes for a block with a weak
// hash, it keeps them, and Into finishes and then fails with [flatfs.ErrCollision].
func Into(ctx context.Context, source, target backend.Backend, opts Options) (Result, error) {
	return runJob(ctx, source, target, opts, (*job).into)
}

func (j *job) into(ctx context.Context) error {
	source, target := j.source.Location(""), j.target.Location("")
	if source == target {
		return fmt.Errorf("%s is both the source and the destination", source)
	}
	if from, to := j.source.Traits().Local, j.target.Traits().Local; from != nil && to != nil {
		if temp := filepath.Join(from.Dir(), backend.TempDir); strings.HasPrefix(to.Dir()+string(filepath.Separator), temp+string(filepath.Separator)) {
			return fmt.Errorf("the destination is in %s, which Kubo empties", temp)
		}
	}
	if err := j.loadPlan(ctx, source); err != nil {
		return err
	}
	if _, err := j.identifySource(ctx); err != nil {
		return err
	}
	c := &copier{job: j}
	err := maintenance.RunSteps(ctx, j.checkCodecTable, c.checkTarget, c.recoverSource, j.survey, j.learnCodecs, j.checkSpace,
		c.begin, c.copyAll, j.trimCodecs, j.finish)
	if n := c.collisions.Load(); err == nil && n > 0 {
		return fmt.Errorf("%w: %d in %s were not copied; the rest were", flatfs.ErrCollision, n, source)
	}
	return err
}

// copier is a job whose target is another store.
type copier struct {
	*job
	// targetIsNew says that this run found the target empty.
	targetIsNew bool
	// began is when the first run wrote the plan, by the target's clock.
	began time.Time
	// These count the blocks that were not copied.
	collisions, damaged atomic.Int64
}

func (c *copier) checkTarget(ctx context.Context) error {
	if c.resumed {
		return nil
	}
	present, err := layout.Detect(ctx, c.target)
	switch place := c.target.Location(""); {
	case err != nil:
		return err
	case present.Empty:
		c.targetIsNew = true
		// Whoever needs the source's blocks may be about to use the copy.
		kind, _ := kuborepo.Owner(ctx, c.source)
		return owner.Begin(ctx, c.target, kind)
	case present.Layout.Format == "":
		return fmt.Errorf("%s holds other files; the destination must be empty, or a store", place)
	case !present.Layout.Equal(c.To):
		return fmt.Errorf("%s: %w: the store there is %s, not %s", place, flatfs.ErrWrongLayout, present.Layout, c.To)
	}
	return c.codecs.Record(ctx, present.Codecs...) // of a plain tree, which is going to get a marker
}

func (c *copier) recoverSource(context.Context) error { return layout.StartRecovery(c.source, c.from) }

func (c *copier) begin(ctx context.Context) error {
	first, second := c.recoverTarget, c.job.begin
	if c.targetIsNew { // recovery saves the usage, and a run that stopped there would leave the target not empty
		first, second = second, first
	}
	if err := maintenance.RunSteps(ctx, first, second); err != nil {
		return err
	}
	plan, err := c.target.Stat(ctx, layout.ConvertingFile)
	c.began = plan.ModTime
	return err
}
