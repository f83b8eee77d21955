package conformance

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/caslfs/flatfs/vectors"
)

// ProtocolVersion is sent with [OpHello].
const ProtocolVersion = 1

// Op is what a request asks for. docs/conformance.md lists the fields of each.
type Op string

// The operations.
const (
	OpHello    Op = "hello"
	OpPath     Op = "path"
	OpShard    Op = "shard"
	OpSharding Op = "sharding"
	OpDetect   Op = "detect"
	OpWrite    Op = "write"
	OpRead     Op = "read"
	OpList     Op = "list"
)

// The error classes that only adapters use.
const (
	// Unsupported skips a case.
	Unsupported vectors.ErrorClass = "unsupported"
	// Failed is any error that the specs do not name.
	Failed vectors.ErrorClass = "failed"
)

// Request is one line to an adapter. It never holds the expected answer.
type Request struct {
	ID       int `json:"id"`
	Op       Op  `json:"op"`
	Protocol int `json:"protocol,omitempty"`

	Layout vectors.Layout `json:"layout,omitzero"`
	// CID, Name and Text are pointers because some cases send empty ones.
	CID   *string `json:"cid,omitempty"`
	Bytes string  `json:"bytes,omitempty"`
	Shard string  `json:"shard,omitempty"`
	Name  *string `json:"name,omitempty"`
	Text  *string `json:"text,omitempty"`

	Dir    string          `json:"dir,omitempty"`
	Blocks []vectors.Block `json:"blocks,omitempty"`
	CIDs   []string        `json:"cids,omitempty"`
}

// Response is an adapter's line in reply.
type Response struct {
	ID      int                `json:"id"`
	Error   vectors.ErrorClass `json:"error,omitempty"`
	Message string             `json:"message,omitempty"`

	Name     string            `json:"name,omitempty"`
	Profiles []vectors.Profile `json:"profiles,omitempty"`

	Path   string         `json:"path,omitempty"`
	Folder string         `json:"folder,omitempty"`
	Shard  string         `json:"shard,omitempty"`
	Layout vectors.Layout `json:"layout,omitzero"`
	// Data has nil for an absent block, and an empty slice for an empty one.
	Data [][]byte `json:"data,omitzero"`
	CIDs []string `json:"cids,omitzero"`
}

// Refuse is the response for an error.
func Refuse(class vectors.ErrorClass, err error) Response {
	return Response{Error: class, Message: err.Error()}
}

// Handler is an adapter written in Go. It need not set the response's ID.
type Handler func(context.Context, Request) Response

// Serve answers the requests on in until it ends.
func Serve(ctx context.Context, in io.Reader, out io.Writer, handle Handler) error {
	lines := newLineReader(in)
	for number := 1; ctx.Err() == nil; number++ {
		line, err := lines.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		var request Request
		if err == nil {
			err = json.Unmarshal(line, &request)
		}
		if err != nil {
			return fmt.Errorf("request %d: want one JSON object a line: %w", number, err)
		}
		response := handle(ctx, request)
		response.ID = request.ID
		if err := json.NewEncoder(out).Encode(response); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// maxLineLength is a thousand times the longest line of the suite.
const maxLineLength = 4 << 20

var errLineTooLong = fmt.Errorf("a line is longer than %d bytes", maxLineLength)

// lineReader forgives CRLF, blank lines and the byte order mark that .NET writes.
type lineReader struct{ scanner *bufio.Scanner }

func newLineReader(r io.Reader) lineReader {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, maxLineLength)
	return lineReader{scanner}
}

func (r lineReader) next() ([]byte, error) {
	for r.scanner.Scan() {
		if line := bytes.TrimSpace(bytes.TrimPrefix(r.scanner.Bytes(), []byte("\ufeff"))); len(line) > 0 {
			return bytes.Clone(line), nil
		}
	}
	switch err := r.scanner.Err(); {
	case err == nil:
		return nil, io.EOF
	case errors.Is(err, bufio.ErrTooLong):
		return nil, errLineTooLong
	default:
		return nil, err
	}
}
