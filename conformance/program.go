package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

const (
	// exitGrace is how long an adapter has to exit once a pipe has closed.
	exitGrace = time.Second
	// stderrKept is enough for the end of a stack trace.
	stderrKept = 2 << 10
)

// program is an adapter's command. After a fault the next call starts it afresh.
type program struct {
	command []string
	timeout time.Duration
	running *process
	lastID  int
}

func (p *program) call(ctx context.Context, request Request) (response Response, err error) {
	if p.running == nil {
		if p.running, err = start(p.command); err != nil {
			return Response{}, fmt.Errorf("the adapter did not start: %w", err)
		}
		if request.Op != OpHello {
			if _, err := p.call(ctx, hello); err != nil {
				return Response{}, err
			}
		}
	}
	p.lastID++
	request.ID = p.lastID
	if response, err = p.running.exchange(ctx, request, p.timeout); err != nil {
		p.running.kill()
		if stderr := p.running.stderr.String(); stderr != "" {
			err = fmt.Errorf("%w; its stderr ends:\n%s", err, stderr)
		}
		p.running = nil
	}
	return response, err
}

func (p *program) close() {
	if p.running != nil {
		_ = p.running.stdin.Close()
		p.running.awaitExit()
		p.running.kill()
	}
}

type process struct {
	command *exec.Cmd
	stdin   io.WriteCloser
	stdout  *os.File
	lines   lineReader
	stderr  tail
	exited  chan struct{}
}

func start(command []string) (_ *process, err error) {
	p := &process{command: exec.Command(command[0], command[1:]...), exited: make(chan struct{})}
	// Not StdoutPipe, which Wait closes with the last answer still unread.
	var childEnd *os.File
	if p.stdout, childEnd, err = os.Pipe(); err != nil {
		return nil, err
	}
	defer func() { _ = childEnd.Close() }()
	p.command.Stdout, p.command.Stderr, p.command.WaitDelay = childEnd, &p.stderr, exitGrace/2
	isolate(p.command)
	if p.stdin, err = p.command.StdinPipe(); err == nil {
		err = p.command.Start()
	}
	if err != nil {
		_ = p.stdout.Close()
		return nil, err
	}
	p.lines = newLineReader(p.stdout)
	go func() {
		_ = p.command.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) exchange(ctx context.Context, request Request, timeout time.Duration) (Response, error) {
	type reply struct {
		line []byte
		err  error
	}
	replies := make(chan reply, 1)
	go func() {
		_ = json.NewEncoder(p.stdin).Encode(request) // if the adapter is gone, the read says so
		line, err := p.lines.next()
		replies <- reply{line, err}
	}()
	select {
	case <-ctx.Done():
		return Response{}, ctx.Err()
	case <-time.After(timeout):
		return Response{}, fmt.Errorf("the adapter gave no answer in %s; it must end each answer with a newline and flush it", timeout)
	case r := <-replies:
		switch {
		case r.err == nil:
			return parseResponse(r.line, request.ID)
		case !errors.Is(r.err, io.EOF):
			return Response{}, fmt.Errorf("the adapter's output: %w", r.err)
		case p.awaitExit():
			return Response{}, fmt.Errorf("the adapter ended without an answer (%s)", p.command.ProcessState)
		}
		return Response{}, errors.New("the adapter closed its stdout without an answer")
	}
}

func parseResponse(line []byte, id int) (response Response, err error) {
	if err := json.Unmarshal(line, &response); err != nil {
		return Response{}, fmt.Errorf("the adapter printed %.200q, which is not an answer (%w); logs belong on stderr", line, err)
	}
	if response.ID != id {
		return Response{}, fmt.Errorf(`the adapter printed %.200q, which lacks the request's "id": %d`, line, id)
	}
	return response, nil
}

func (p *process) awaitExit() bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(exitGrace):
		return false
	}
}

func (p *process) kill() {
	killTree(p.command.Process)
	<-p.exited
	_ = p.stdout.Close()
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, data...)
	t.text = t.text[max(0, len(t.text)-stderrKept):]
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(bytes.TrimSpace(bytes.ReplaceAll(t.text, []byte("\r\n"), []byte("\n"))))
}
