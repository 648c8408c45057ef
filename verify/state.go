package verify

import (
	"io"

	"github.com/counterfoil/counterfoil/internal/rules/memory"
)

// A State is what the verifier knows after an export. With it in [Options], [Read]
// needs only the receipts that follow, and comes to the verdict that the whole log
// would get. The zero value knows no receipt yet. Close it after use.
//
// A saved state is a cache that the verifier trusts, so keep it where you keep the
// log's key. It can always be made again from a whole export.
type State memory.Memory

// Save writes the state. It fails unless the last export was valid or consistent.
func (s *State) Save(w io.Writer) error { return (*memory.Memory)(s).Save(w) }

// Load replaces the state with a saved one. It refuses one that is damaged, or that
// is laid out as another version of this package would.
func (s *State) Load(r io.Reader) error { return (*memory.Memory)(s).Load(r) }

// Close removes the state's temporary files, and leaves it empty.
func (s *State) Close() { (*memory.Memory)(s).Close() }
