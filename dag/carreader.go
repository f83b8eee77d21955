package dag

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/ipfs/go-cid"
	car "github.com/ipld/go-car/v2"
)

// CARError says where a CAR is cut short or damaged.
type CARError struct {
	// Offset is the first byte of the header or of the block's section.
	Offset int64
	// Block counts from 1; the header is 0.
	Block int
	// Err is [io.ErrUnexpectedEOF] for a CAR that is cut short.
	Err error
}

func (e *CARError) Error() string {
	place := fmt.Sprintf("block %d, at byte %d", e.Block, e.Offset)
	if e.Block == 0 {
		place = "the header, at byte 0"
	}
	if errors.Is(e.Err, io.ErrUnexpectedEOF) {
		return "the CAR is cut short in " + place
	}
	return fmt.Sprintf("%s: %v", place, e.Err)
}

func (e *CARError) Unwrap() error { return e.Err }

// CARReader reads a CARv1 or CARv2 as a stream, with blocks of any size. It
// checks no hash: [flatfs.Store.PutBlockReader] and [flatfs.Verify] do.
type CARReader struct {
	// Roots may be empty.
	Roots []cid.Cid

	source *countingReader
	buffer *bufio.Reader // between source and blocks
	blocks *car.BlockReader
	// end is where a CARv2's blocks end, or 0.
	end  int64
	last *CARBlock
}

// CARBlock is one block of a CAR. It can be read until the next call of Next.
type CARBlock struct {
	CID  cid.Cid
	Size int64
	// Offset and Number are as in [CARError].
	Offset int64
	Number int

	data io.Reader
	left int64
}

// NewCARReader reads the header, of up to 32 MiB. It fails with a [*CARError].
func NewCARReader(r io.Reader) (*CARReader, error) {
	source := &countingReader{r: r}
	buffer := bufio.NewReaderSize(source, 64<<10)
	start, err := buffer.Peek(car.PragmaSize + car.HeaderSize)
	if err != nil && err != io.EOF { //nolint:errorlint // a reader returns it bare
		return nil, &CARError{Err: err}
	}
	start = bytes.Clone(start)
	blocks, err := car.NewBlockReader(buffer)
	if err != nil {
		return nil, &CARError{Err: explainHeader(start, err)}
	}
	reader := &CARReader{Roots: blocks.Roots, source: source, buffer: buffer, blocks: blocks, last: &CARBlock{}}
	if blocks.Version == 2 { // go-car does not notice one that is cut between blocks
		var header car.Header
		if _, err := header.ReadFrom(bytes.NewReader(start[car.PragmaSize:])); err != nil {
			return nil, &CARError{Err: err}
		}
		reader.end = int64(header.DataOffset + header.DataSize)
	}
	return reader, nil
}

func explainHeader(start []byte, err error) error {
	switch {
	case len(start) == 0:
		return errors.New("not a CAR: it is empty")
	case bytes.HasPrefix(start, []byte("\x1f\x8b\x08")):
		return errors.New("not a CAR: it is compressed with gzip")
	case bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")):
		return errors.New("not a CAR: it is compressed with zstd")
	case !errors.Is(unexpected(err), io.ErrUnexpectedEOF):
		return fmt.Errorf("not a CAR: %w", err)
	case bytes.Contains(start, []byte("roots")) || bytes.Contains(start, []byte("version")):
		return io.ErrUnexpectedEOF
	}
	return errors.New("not a CAR, or only the first bytes of one")
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Next skips what is left of the last block, and returns the next one. It fails
// with [io.EOF] at a clean end, and otherwise with a [*CARError].
func (r *CARReader) Next() (*CARBlock, error) {
	if r.last.left > 0 {
		if _, err := io.Copy(io.Discard, r.last); err != nil {
			return nil, err
		}
	}
	block := &CARBlock{Offset: r.offset(), Number: r.last.Number + 1}
	c, data, size, err := r.blocks.NextReader()
	switch {
	case errors.Is(err, io.EOF) && r.offset() == block.Offset && block.Offset >= r.end:
		return nil, io.EOF
	case err != nil:
		return nil, block.fail(unexpected(err))
	}
	block.CID, block.data, block.Size, block.left = c, data, int64(size), int64(size)
	r.last = block
	return block, nil
}

// Read fails with a [*CARError] if the block is cut short.
func (b *CARBlock) Read(p []byte) (int, error) {
	if b.left == 0 {
		return 0, io.EOF
	}
	n, err := b.data.Read(p)
	if b.left -= int64(n); err == nil || b.left == 0 {
		return n, nil
	}
	return n, b.fail(unexpected(err))
}

func (b *CARBlock) fail(err error) error {
	return &CARError{Offset: b.Offset, Block: b.Number, Err: err}
}

// offset is how much of the CAR has been parsed.
func (r *CARReader) offset() int64 { return r.source.count - int64(r.buffer.Buffered()) }

type countingReader struct {
	r     io.Reader
	count int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.count += int64(n)
	return n, err
}
