package rail

import "testing"

func TestBuiltins(t *testing.T) {
	for _, name := range Names() {
		if r, err := Builtin(name); err != nil || r.Name != name {
			t.Errorf("%s: %v", name, err)
		}
	}
}
