// Package s3 keeps a store in S3-compatible object storage. An object's name is
// a prefix and then the path that its file would have on disk, so a store can be
// copied between the two by any tool.
//
// Give the result of [Open] to flatfs.NewStore.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/caslfs/flatfs/backend"
)

// Backend is a prefix in a bucket. Any number of programs and machines may
// share one. A write is durable when it returns.
type Backend struct {
	url         URL
	config      Config
	client      *minio.Core
	transport   *transport
	credentials *credentials.Credentials
	// slots holds a token for each running request, other than listings and open files.
	slots   chan struct{}
	renewal renewal

	spools      spools
	failedReads recent
	versioned   recent

	// closed is cancelled under mu, after which nothing joins running.
	mu         sync.Mutex
	closed     context.Context
	markClosed context.CancelFunc
	running    sync.WaitGroup
}

var _ backend.Backend = (*Backend)(nil)

// Open connects to s3://bucket/prefix, and checks that the bucket is there and
// may be listed. It writes nothing, and never creates a bucket.
func Open(ctx context.Context, url string, config Config) (*Backend, error) {
	place, err := ParseURL(url)
	if err != nil {
		return nil, err
	}
	b := &Backend{url: place, renewal: defaultRenewal}
	if err := b.configure(ctx, config); err != nil {
		return nil, fmt.Errorf("%s: %w", place, err)
	}
	b.closed, b.markClosed = context.WithCancel(context.Background())
	if err := b.probe(ctx); err != nil {
		_ = b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Backend) configure(ctx context.Context, config Config) error {
	shared, err := loadProfiles(config.Profile)
	if err != nil {
		return err
	}
	if b.config, err = config.resolve(shared.current); err != nil {
		return err
	}
	if b.transport, err = newTransport(b.config, shared.current.setting("AWS_CA_BUNDLE", "ca_bundle")); err != nil {
		return err
	}
	if b.credentials = config.Credentials; b.credentials == nil {
		finder := credentialFinder{config: b.config, profiles: shared, client: &http.Client{Transport: b.transport.base}}
		if b.credentials, err = finder.find(ctx); err != nil {
			return err
		}
	}
	b.slots = make(chan struct{}, b.config.Concurrency)
	b.spools.dir = b.config.SpoolFolder
	return b.connect(b.config.Region)
}

func (b *Backend) connect(region string) error {
	endpoint, err := parseEndpoint(cmp.Or(b.config.Endpoint, amazonEndpoint("s3", region)))
	if err != nil {
		return err
	}
	b.config.Region = region
	b.client, err = minio.NewCore(endpoint.Host, &minio.Options{
		Creds:     b.credentials,
		Secure:    endpoint.Scheme == "https",
		Region:    region,
		Transport: b.transport,
		// Its own retries end with the headers; ours cover the body too.
		MaxRetries: 1,
	})
	if err != nil {
		return err
	}
	b.client.SetS3EnableDualstack(false) // as in the AWS tools
	return nil
}

// probe lists one object. Like the AWS CLI, it follows a bucket to its region.
func (b *Backend) probe(ctx context.Context) error {
	var empty bool
	look := func() error {
		empty = true
		for object := range b.client.ListObjectsIter(ctx, b.url.Bucket, minio.ListObjectsOptions{Prefix: b.key(""), MaxKeys: 1}) {
			empty = false
			return object.Err
		}
		return ctx.Err()
	}
	err := b.retry(ctx, look)
	if reply, ok := errors.AsType[minio.ErrorResponse](err); ok && reply.Region != b.config.Region && validRegion(reply.Region) {
		if err = b.connect(reply.Region); err == nil {
			err = b.retry(ctx, look)
		}
	}
	if err == nil && empty && b.config.MustExist {
		return fmt.Errorf("%s holds no objects: %w", b.url, fs.ErrNotExist)
	}
	return b.explain("open", "", err)
}

// key is an object's name. That of "" is the prefix with its slash.
func (b *Backend) key(path string) string {
	if b.url.Prefix == "" {
		return path
	}
	return b.url.Prefix + "/" + path
}

// Location implements [backend.Backend].
func (b *Backend) Location(path string) string {
	if path == "" {
		return b.url.String()
	}
	return b.url.String() + "/" + path
}

// Traits implements [backend.Backend].
func (b *Backend) Traits() backend.Traits {
	return backend.Traits{HighLatency: true, Parallelism: b.config.Concurrency}
}

// Sync has nothing to wait for.
func (b *Backend) Sync(context.Context) error { return b.alive() }

// Close implements [backend.Backend].
func (b *Backend) Close() error {
	b.mu.Lock()
	b.markClosed()
	b.mu.Unlock()
	b.running.Wait()
	b.spools.close()
	b.transport.base.CloseIdleConnections()
	return nil
}

func (b *Backend) alive() error {
	if b.closed.Err() != nil {
		return backend.ErrClosed
	}
	return nil
}

// enter makes Close wait until leave is called.
func (b *Backend) enter() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.alive(); err != nil {
		return err
	}
	b.running.Add(1)
	return nil
}

func (b *Backend) enterToChange() error {
	if b.config.ReadOnly {
		return cmp.Or(b.alive(), fmt.Errorf("%s: %w", b.url, backend.ErrReadOnly))
	}
	return b.enter()
}

func (b *Backend) leave() { b.running.Done() }
