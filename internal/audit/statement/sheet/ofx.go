package sheet

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"html"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/text"
)

// An ofxFile is OFX, QFX or QBO. Version 1 is SGML, which leaves out the end tags of
// values, and version 2 is XML. In both, a value runs up to the next tag.
type ofxFile struct {
	fn       RowFunc
	count    int
	currency string            // of the account
	fields   map[string]string // of the transaction that is open, or nil
	foreign  bool              // within CURRENCY, which says that the amount is not in the account's
	ended    bool
}

var (
	ofxTag = text.Pattern(`<(/?[A-Za-z][\w.]*)(?:\s[^<>]*)?/?>|<!--(?s:.*?)-->`)
	cdata  = strings.NewReplacer("<![CDATA[", "", "]]>", "")
	// ofxFields are those of a transaction that are read.
	ofxFields = strings.Fields("TRNTYPE DTPOSTED DTTRAN TRNAMT FITID CORRECTFITID SRVRTID CHECKNUM REFNUM NAME MEMO ACCTID CURSYM")
)

// splitOFX yields tags, comments and the text between them.
func splitOFX(data []byte, atEOF bool) (advance int, token []byte, err error) {
	switch at := ofxTag().FindIndex(data); {
	case at != nil:
		advance = cmp.Or(at[0], at[1])
	case atEOF && len(data) > 0:
		advance = len(data)
	default:
		return 0, nil, nil
	}
	return advance, data[:advance], nil
}

func readOFX(in io.Reader, fn RowFunc) error {
	f, tokens := &ofxFile{fn: fn}, bufio.NewScanner(in)
	tokens.Buffer(nil, maxRow)
	tokens.Split(splitOFX)
	var tag string
	for tokens.Scan() {
		if m := ofxTag().FindSubmatch(tokens.Bytes()); m == nil {
			value := []string{string(bytes.TrimSpace(tokens.Bytes()))}
			decode(value)
			f.value(tag, html.UnescapeString(cdata.Replace(value[0])))
		} else if m[1] != nil {
			tag = strings.ToUpper(string(m[1]))
			if err := f.tag(tag); err != nil {
				return err
			}
		}
	}
	switch err := tokens.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return errors.New("a value is past the limit of 64 KiB")
	case err != nil:
		return err
	case !f.ended:
		return errors.New("the file is cut short: it does not end with </OFX>")
	}
	return nil
}

func (f *ofxFile) tag(tag string) (err error) {
	switch f.ended = tag == "/OFX"; tag {
	case "STMTTRN", "STMTTRNP":
		err = f.endTransaction()
		if f.fields = map[string]string{}; tag == "STMTTRNP" {
			f.fields["status"] = "pending"
		}
	case "/STMTTRN", "/STMTTRNP", "/BANKTRANLIST", "/OFX":
		err = f.endTransaction()
	case "CURRENCY", "/CURRENCY":
		f.foreign = tag == "CURRENCY"
	case "INVTRAN":
		err = errors.New("this statement lists trades in securities, which cannot be read; download the cash account's")
	}
	return err
}

func (f *ofxFile) value(tag, value string) {
	switch {
	case value == "":
	case tag == "CURDEF":
		f.currency = value
	case f.fields != nil && slices.Contains(ofxFields, tag) && (tag != "CURSYM" || f.foreign):
		f.fields[tag] = value
	}
}

func (f *ofxFile) endTransaction() error {
	v := f.fields
	if f.fields = nil; v == nil {
		return nil
	}
	if f.count++; v["TRNAMT"] == "" {
		return atLine(f.count, errors.New("the transaction has no TRNAMT"))
	}
	row := entry{
		ids:  slices.DeleteFunc([]string{v["FITID"], v["REFNUM"], v["CHECKNUM"], v["SRVRTID"], v["CORRECTFITID"]}, func(id string) bool { return id == "" }),
		date: ofxDate(cmp.Or(v["DTPOSTED"], v["DTTRAN"])), amount: v["TRNAMT"], currency: cmp.Or(v["CURSYM"], f.currency),
		status: v["status"], kind: v["TRNTYPE"], payee: v["NAME"], account: v["ACCTID"], text: strings.TrimSpace(v["NAME"] + " " + v["MEMO"]),
	}
	if !strings.Contains(row.amount, ".") { // either mark is decimal
		row.amount = strings.Replace(row.amount, ",", ".", 1)
	}
	if v["CORRECTFITID"] != "" {
		row.status = "corrected"
	}
	return f.fn(f.count, row.cells())
}

var ofxTime = text.Pattern(`^(\d{8})(\d{4})?(\d\d)?(?:[.:]\d+)?\s*(?:\[([+-]?\d{1,2}(?:\.\d+)?)(?::.*)?\])?$`)

// ofxDate rewrites 20261225143000.000[-5:EST]. A time with no zone is in UTC.
func ofxDate(s string) string {
	m := ofxTime().FindStringSubmatch(s)
	if m == nil {
		return s
	}
	hours, _ := strconv.ParseFloat(m[4], 64)
	t, err := time.ParseInLocation("20060102150405", m[1]+cmp.Or(m[2], "0000")+cmp.Or(m[3], "00"), time.FixedZone("", int(hours*3600)))
	switch {
	case err != nil:
		return s
	case t.Format(time.TimeOnly) == "00:00:00": // as banks write a day that has no time
		return t.Format(time.DateOnly)
	}
	return t.Format(time.RFC3339)
}
