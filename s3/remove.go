package s3

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/caslfs/flatfs/backend"
	"github.com/caslfs/flatfs/internal/parallel"
)

const (
	// maxDeletes is how many objects S3 deletes in one request.
	maxDeletes = 1000
	// Kubo's `repo verify --drop` deletes a block after any failed read. An outage
	// must not cost a healthy one, so for this long after one nothing is deleted.
	deletePause = 30 * time.Second
)

// Remove implements [backend.Backend].
func (b *Backend) Remove(ctx context.Context, paths []string, _ backend.Durability) error {
	if err := b.enterToChange(); err != nil {
		return err
	}
	defer b.leave()
	if len(paths) > 0 && b.failedReads.within(deletePause) {
		return fmt.Errorf("delete %s: %w: nothing is deleted for %v after a read has failed", b.Location(paths[0]), ErrUnavailable, deletePause)
	}
	groups := slices.Collect(slices.Chunk(paths, maxDeletes))
	return parallel.Each(len(groups), b.config.Concurrency, func(i int) error {
		objects := make([]minio.ObjectInfo, len(groups[i]))
		for j, path := range groups[i] {
			objects[j].Key = b.key(path)
		}
		return b.explain("delete", groups[i][0], b.delete(ctx, objects))
	})
}

// delete removes objects, or versions of them, in one request.
func (b *Backend) delete(ctx context.Context, objects []minio.ObjectInfo) error {
	return b.request(ctx, func() error {
		if len(objects) == 1 {
			err := b.client.RemoveObject(ctx, b.url.Bucket, objects[0].Key, minio.RemoveObjectOptions{VersionID: objects[0].VersionID})
			if absent(err) {
				return nil
			}
			return err
		}
		results, err := b.client.RemoveObjectsWithIter(ctx, b.url.Bucket, slices.Values(objects), minio.RemoveObjectsOptions{})
		if err != nil {
			return err
		}
		unconfirmed := len(objects)
		for result := range results {
			if result.Err != nil && minio.ToErrorResponse(result.Err).Code != minio.NoSuchKey {
				return result.Err
			}
			unconfirmed--
		}
		if unconfirmed > 0 { // minio-go drops some refusals
			return fmt.Errorf("the server did not confirm %d of %d deletions", unconfirmed, len(objects))
		}
		return nil
	})
}
