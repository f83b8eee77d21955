// Package flatfs stores content-addressed blocks, one file each, in Kubo's
// FlatFS layout or in the CASL layout.
//
// There are two ways in, over one engine. [Datastore] is a go-datastore that is
// opened like go-ds-flatfs and shares its stores. [Store] takes and gives CIDs,
// and streams blobs of any size. [Layout] maps between CIDs and paths without
// touching a store.
//
// Blocks are checked against their hashes when they are written and when they
// are read. After a power cut each block is whole or absent, and those that were
// synced are whole. Several processes may use one store at once.
package flatfs
