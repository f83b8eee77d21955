package s3

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/minio/minio-go/v7"
)

// versioningLife is how long the answer that a bucket is versioned is reused.
const versioningLife = 5 * time.Second

// Expire implements [backend.Backend] on a bucket that has versioning enabled.
// On any other it fails with [errors.ErrUnsupported], whatever the path.
//
// S3 cannot delete on condition of age, and a second put of the same bytes keeps
// the ETag. But it makes a new version. So Expire deletes the versions that it has
// seen, by their IDs, and a racing write is not among them. They are gone for good.
func (b *Backend) Expire(ctx context.Context, path string, cutoff time.Time) (bool, error) {
	if err := b.enterToChange(); err != nil {
		return false, err
	}
	defer b.leave()
	if err := b.requireVersioning(ctx); err != nil {
		return false, err
	}
	versions, err := b.versions(ctx, path)
	if err != nil {
		return false, b.explain("list the versions of", path, err)
	}
	// The times are by the server's clock, and rounded down to a second.
	cutoff = cutoff.Add(min(0, b.transport.clockOffset()) - time.Second)
	current := slices.IndexFunc(versions, func(v minio.ObjectInfo) bool { return v.IsLatest && !v.IsDeleteMarker })
	if current < 0 || slices.ContainsFunc(versions, func(v minio.ObjectInfo) bool { return v.LastModified.After(cutoff) }) {
		return false, nil
	}
	// The current one goes last, so that an older one never takes its place.
	groups := slices.Collect(slices.Chunk(slices.Concat(versions[:current], versions[current+1:]), maxDeletes))
	for _, group := range append(groups, versions[current:current+1]) {
		if err := b.delete(ctx, group); err != nil {
			return false, b.explain("delete", path, err)
		}
	}
	return true, nil
}

func (b *Backend) requireVersioning(ctx context.Context) error {
	if b.versioned.within(versioningLife) {
		return nil
	}
	var versioning minio.BucketVersioningConfiguration
	err := b.request(ctx, func() (err error) {
		versioning, err = b.client.GetBucketVersioning(ctx, b.url.Bucket)
		return err
	})
	if err != nil && !hasStatus(err, http.StatusNotImplemented) {
		return b.explain("read the versioning of", "", err)
	}
	// MinIO can exempt prefixes, whose objects then have no versions.
	if !versioning.Enabled() || len(versioning.ExcludedPrefixes) > 0 {
		return fmt.Errorf("%w: without versioning, a delete in %s could undo another machine's put; "+
			"`aws s3api put-bucket-versioning --bucket %s --versioning-configuration Status=Enabled` turns it on",
			errors.ErrUnsupported, b.url, b.url.Bucket)
	}
	b.versioned.mark()
	return nil
}

func (b *Backend) versions(ctx context.Context, path string) (versions []minio.ObjectInfo, err error) {
	key := b.key(path)
	err = b.request(ctx, func() error {
		versions = nil
		for version := range b.client.ListObjectsIter(ctx, b.url.Bucket, minio.ListObjectsOptions{Prefix: key, WithVersions: true, Recursive: true}) {
			switch {
			case version.Err != nil:
				return version.Err
			case version.Key != key:
			case version.VersionID == "": // to delete it would be to delete whatever is current
				return fmt.Errorf("%w: the server lists a version without an ID", errors.ErrUnsupported)
			default:
				versions = append(versions, version)
			}
		}
		return ctx.Err()
	})
	return versions, err
}
