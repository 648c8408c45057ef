// Package layout holds the packages to docs/architecture.md: each has its line there,
// and imports point down its table of floors.
package layout
