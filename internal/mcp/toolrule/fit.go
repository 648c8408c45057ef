package toolrule

import (
	"fmt"
	"slices"
	"strings"
)

// Fit refuses a tool's rule that counts or ignores an argument which the tool does not
// have. Misspelt in "ignore", the real one would count, and a reworded retry would act
// again. Misspelt in "args", it would not, and a new action would be taken for a retry.
func (rules Rules) Fit(t Tool) error {
	r, properties := rules.tools[t.Name], t.Input.Child("properties")
	takesAny := t.Input.Has("additionalProperties") && !t.Input.Is("additionalProperties", "false")
	if rules.stripe || len(properties) == 0 || takesAny {
		return nil
	}
	for _, path := range slices.Concat(r.Args, r.Ignore) {
		if name, _, _ := strings.Cut(path, "."); !properties.Has(name) && !properties.Has(path) {
			return fmt.Errorf("the rule for %.80q names the argument %.80q, which the tool does not have", t.Name, name)
		}
	}
	return nil
}
