package outfile

import (
	"runtime"
	"time"

	"github.com/caslfs/flatfs/internal/disk/sys"
)

const (
	// maxHeld is how many files and directories a batch keeps open.
	maxHeld = 2048
	// maxBytes limits how much finished work a kill can undo.
	maxBytes = 256 << 20
)

// Batch lets files share their flushes. The zero value is empty.
type Batch struct {
	files []pendingFile
	dirs  []*Dir
	bytes int64
}

type pendingFile struct {
	*File
	name    string
	replace bool
	refused func(error)
}

// Add takes over a file that is complete. Commit calls refused if the file cannot
// have the name, as when that is taken and replace is false.
func (b *Batch) Add(file *File, size int64, name string, replace bool, refused func(error)) {
	b.files, b.bytes = append(b.files, pendingFile{file, name, replace, refused}), b.bytes+size
}

// AddDir takes over a directory whose files have all been added. Their names are
// durable once it is committed.
func (b *Batch) AddDir(dir *Dir) { b.dirs = append(b.dirs, dir) }

// Full says that it is time to commit.
func (b *Batch) Full() bool {
	return b.bytes >= maxBytes || len(b.files)+len(b.dirs) >= min(maxHeld, sys.DescriptorLimit()/8)
}

// Commit flushes the files, names them and flushes the directories. It closes them
// all and leaves the batch empty, also when it fails.
func (b *Batch) Commit() error {
	defer b.reset()
	var contents, names []flush
	for _, file := range b.files {
		contents = append(contents, flush{file.dir, file.name, file.File.File})
	}
	if err := flushAll(contents, b.bytes); err != nil {
		return err
	}
	for i, file := range b.files {
		// A file is flushed again if this is its first link, which the directory's flush may
		// not cover. So is a lone file, whose directory may be unreadable and so not flushed.
		flushAgain := file.temp == "" || len(b.files) == 1 && runtime.GOOS != "windows"
		if err := file.publish(file.name, file.replace); err != nil {
			file.refused(err)
			continue
		}
		if file.temp = ""; flushAgain {
			names = append(names, contents[i])
		}
	}
	for _, dir := range b.dirs {
		if !dir.ModTime.IsZero() {
			_ = dir.entries.Chtimes(".", time.Time{}, dir.ModTime) // some file systems keep no times
		}
		names = append(names, flush{dir: dir})
	}
	return flushAll(names, 0)
}

func (b *Batch) reset() {
	for _, file := range b.files {
		file.Discard()
	}
	for _, dir := range b.dirs {
		_ = dir.entries.Close()
	}
	*b = Batch{}
}
