// Package convert changes a store's layout, in place or into another store. It
// reads FlatFS, CASL, Helia's stores and flat directories of files named by CID,
// with or without a marker, and writes FlatFS and CASL.
//
// [InPlace] and [Into] take the same steps:
//
//  1. Survey the source, walk the roots for codecs, and estimate the space.
//     Whatever would stop the conversion is refused here, before any change.
//  2. Write the plan to the target's file CONVERTING, which keeps package flatfs
//     out, and remove the markers, which keeps go-ds-flatfs out.
//  3. Give each file its new names, by renaming, linking or copying.
//  4. Flush, run [Options.Commit], write the new marker, and remove the plan.
//
// The plan never changes, and records no progress: each file's name shows whether
// it has been converted. So a conversion may be cut off at any point. Running it
// again finishes it, and [Undo] is steps 3 and 4 with the two layouts swapped.
//
// The back ends come from [flatfs.OpenFolder] or the like, and are in no Store.
// Nothing else may use the one that is written: open it with
// [flatfs.Options.Exclusive], and hold the lock of its Kubo repo.
package convert
