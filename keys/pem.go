package keys

import (
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/counterfoil/counterfoil/internal/text"
)

// pemBlock matches a block, or all that is left if the block never ends. Unlike
// encoding/pem it does not depend on where lines break, and it never passes over
// a damaged block in silence.
var pemBlock = text.Pattern(`(?s)-----BEGIN ([A-Z0-9 ]{1,40})-----(.*?)(?:-----END ([A-Z0-9 ]{1,40})-----|\z)`)

// decodePEM decodes a match of pemBlock.
func decodePEM(match []string) (*pem.Block, error) {
	label, body, endLabel := match[1], match[2], match[3]
	if endLabel != label {
		return nil, fmt.Errorf("the PEM block is cut short: it has no END %s line", label)
	}
	if strings.Contains(body, "Proc-Type:") { // only RSA, EC and DSA keys are encrypted in this old way
		return &pem.Block{Type: label}, nil
	}
	der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(body), ""))
	if err != nil {
		return nil, errors.New("the PEM block is damaged or cut short: its content is not base64")
	}
	return &pem.Block{Type: label, Bytes: der}, nil
}
