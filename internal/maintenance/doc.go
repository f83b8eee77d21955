// Package maintenance is what verifying, repairing and converting share: reading the
// names of any layout, walking a back end, and moving files without losing any.
package maintenance
