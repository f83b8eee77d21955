package sys

// Space is what a file system has free for any user.
type Space struct {
	Device uint64
	// Unit is the size in which space is given out.
	Unit          int64
	Bytes, Inodes int64
}
