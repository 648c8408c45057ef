package rules

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/syntax"
)

// A table is one sort of record, and the first byte of its keys. Keys that begin
// with anything but a capital letter or a digit are free for a store's own use, but for headKey.
type table byte

const (
	actions      table = 'A' // by action_ref
	pages        table = 'H' // by action_ref and number
	attempts     table = 'C' // by claim id
	lateReports  table = 'Y' // by claim id and summary
	identities   table = 'I' // by agent and id
	fingerprints table = 'F'
	effects      table = 'E' // by provider or type, and provider's id
	openActions  table = 'O' // by page and number
	agents       table = 'G' // by name
	agentList    table = 'J' // by number
	days         table = 'D' // by number
	mandates     table = 'M' // by id
	mandateList  table = 'L' // by number
	rosters      table = 'R' // by agent
	draws        table = 'W' // by mandate and period
	nonces       table = 'N' // by issuer and nonce
	requests     table = 'Q' // by fingerprint
	requestIDs   table = 'P' // by the hash of the receipt
	waitingLists table = 'V' // by agent
	trusts       table = 'K' // by role and key
	anchorList   table = 'X' // by number
	nodes        table = 'T' // by level and index
	trails       table = 'S' // by field and value
	blockLists   table = 'U' // by trail
	blocks       table = 'B' // by trail and number

	// Only a log with a receipt of version 2 has these.
	shadows    table = '1' // by mandate and task
	queues     table = '2' // by mandate, currency, field and value
	queuePages table = '3' // by queue and number
	askerList  table = '4' // by number
	stoppedKey       = "5" // a trial log's one list
)

var tableNames = map[table]string{
	actions: "action", pages: "history", attempts: "claim", identities: "id", fingerprints: "intent", effects: "effect",
	openActions: "open", agents: "agent", agentList: "agents", days: "day", mandates: "mandate", mandateList: "mandates",
	rosters: "roster", draws: "draw", nonces: "nonce", requests: "request", requestIDs: "requested", waitingLists: "waiting",
	trusts: "trust", anchorList: "anchors", nodes: "tree", trails: "trail", blockLists: "blocks", blocks: "block",
	lateReports: "report", shadows: "shadow", queues: "queue", queuePages: "queued", askerList: "askers",
}

const (
	// maxPlain is the most text that a key holds as it is. That spares a hash, and ids
	// that count up then make keys that lie together, which a store writes cheaply.
	maxPlain = 64
	// hashedMark stands before a hash. No length of a plain part is as great.
	hashedMark = 0xff
)

// byDigest makes a key from 64 hex digits. Any other text makes one that no record has.
func (t table) byDigest(digest string) string {
	key := append(make([]byte, 0, 1+sha256.Size), byte(t))
	if syntax.IsHex(digest, 2*sha256.Size) {
		key = appendUnhexed(key, digest)
	}
	return string(key)
}

// byText makes a key from users' text.
func (t table) byText(parts ...string) string {
	key := appendParts(append(make([]byte, 0, 2*maxPlain), byte(t)), parts...)
	if len(key) > 1+maxPlain {
		sum := sha256.Sum256(key)
		key = append(append(key[:1], hashedMark), sum[:20]...)
	}
	return string(key)
}

// nth makes the key of a numbered record, under another key if one is given. They sort by number.
func (t table) nth(under string, n int64) string {
	return string(binary.BigEndian.AppendUint64(append(append(make([]byte, 0, 80), byte(t)), under...), uint64(n)))
}

// appendParts keeps the parts apart by their lengths.
func appendParts(dst []byte, parts ...string) []byte {
	for _, part := range parts {
		dst = append(binary.AppendUvarint(dst, uint64(len(part))), part...)
	}
	return dst
}

// KeyName returns a key as a message should show it: action/ and the action_ref, say.
func KeyName(key string) string {
	if key == "" || tableNames[table(key[0])] == "" {
		return strconv.Quote(key)
	}
	t, rest := table(key[0]), key[1:]
	switch t {
	case actions, attempts, fingerprints, requests, requestIDs, pages, nodes, blockLists, blocks, queuePages:
	case openActions, agentList, days, mandateList, anchorList, askerList:
		if len(rest) == 8 {
			return fmt.Sprint(tableNames[t], "/", binary.BigEndian.Uint64([]byte(rest)))
		}
	default:
		parts := []string{tableNames[t]}
		for text := rest; text != "" && int(text[0]) < len(text); {
			n := 1 + int(text[0])
			if parts, text = append(parts, strconv.Quote(text[1:n])), text[n:]; text == "" {
				return strings.Join(parts, "/")
			}
		}
	}
	return fmt.Sprintf("%s/%x", tableNames[t], rest)
}
