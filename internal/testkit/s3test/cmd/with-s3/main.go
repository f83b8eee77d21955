// Command with-s3 starts SeaweedFS, runs a command whose tests all share that
// server, and stops it:
//
//	CASLFS_TEST_WEED=weed with-s3 go test ./...
//
// Without the variable it only runs the command, and says that tests use a fake.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/caslfs/flatfs/internal/testkit/s3test"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("with-s3: ")
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return errors.New("usage: with-s3 COMMAND [ARGUMENT...]")
	}
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer cancel()
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	weed := os.Getenv(s3test.WeedVariable)
	if weed == "" {
		log.Printf("$%s is not set, so S3 tests use an in-process fake", s3test.WeedVariable)
		return command.Run()
	}
	endpoint, stop, err := s3test.StartWeed(ctx, weed)
	if err != nil {
		return err
	}
	defer stop()
	log.Printf("S3 tests use SeaweedFS at %s", endpoint)
	command.Env = append(os.Environ(), s3test.EndpointVariable+"="+endpoint)
	return command.Run()
}
