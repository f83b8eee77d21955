// Package maintenance has what the tools that verify, repair and convert a store
// share. They work on a back end directly, since the store may not open.
//
// A [Walker] visits every file, in parallel. A [Mover] renames, links and copies
// files, and is the only code that decides what happens when a name is taken. It
// destroys nothing: what loses its name goes to the quarantine. [TrimCodecs] uses
// both to shorten a CASL store's codec table.
package maintenance
