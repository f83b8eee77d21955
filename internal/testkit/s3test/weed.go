package s3test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

const weedStartLimit = 90 * time.Second

// StartWeed runs SeaweedFS on free loopback ports with telemetry off, and waits
// until it takes writes. Stopping it removes all that it stored.
func StartWeed(ctx context.Context, binary string) (endpoint string, stop func(), err error) {
	services := []string{"master", "volume", "filer", "s3"}
	ports, err := freePorts(2 * len(services))
	if err != nil {
		return "", nil, err
	}
	dir, err := os.MkdirTemp("", "weed")
	if err != nil {
		return "", nil, err
	}
	leftovers := []string{dir}
	command := exec.Command(binary, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=100", "-volume.minFreeSpace=100MiB",
		"-filer", "-filer.localSocket=filer.sock", "-s3", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0", "-s3.config=keys.json")
	for i, service := range services {
		web, grpc := ports[2*i], ports[2*i+1]
		command.Args = append(command.Args, fmt.Sprintf("-%s.port=%d", service, web), fmt.Sprintf("-%s.port.grpc=%d", service, grpc))
		leftovers = append(leftovers, fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", service, grpc)) // no flag moves these
		endpoint = fmt.Sprintf("http://127.0.0.1:%d", web)
	}
	var log tail
	command.Dir, command.Stdout, command.Stderr = dir, &log, &log
	command.Env = append(os.Environ(), "TMPDIR="+dir) // where its log files go
	running, exited := context.WithCancel(context.Background())
	stop = func() {
		if command.Process != nil {
			_ = command.Process.Kill()
			<-running.Done()
		}
		for _, path := range leftovers {
			_ = os.RemoveAll(path)
		}
	}
	keys := fmt.Appendf(nil, `{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, AccessKey, SecretKey)
	if err = os.WriteFile(filepath.Join(dir, "keys.json"), keys, 0o600); err == nil {
		err = command.Start()
	}
	go func() {
		defer exited()
		_ = command.Wait()
	}()
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, weedStartLimit)
		defer cancel()
		defer context.AfterFunc(running, cancel)()
		err = awaitWrites(ctx, endpoint)
	}
	if err != nil {
		stop()
		return "", nil, fmt.Errorf("start %s: %w\n%s", binary, err, log)
	}
	return endpoint, stop, nil
}

func awaitWrites(ctx context.Context, endpoint string) error {
	client, err := connect(endpoint)
	if err != nil {
		return err
	}
	for {
		if err = makeBuckets(ctx, client); err == nil {
			_, err = client.PutObject(ctx, plainBucket, "ready", strings.NewReader("x"), 1, "", "", minio.PutObjectOptions{})
		}
		if err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func freePorts(count int) (ports []int, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }() // all stay open, so that no two are the same
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-4096):]
	return len(p), nil
}
