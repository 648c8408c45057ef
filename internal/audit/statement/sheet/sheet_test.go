package sheet

import (
	"archive/zip"
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// book returns a workbook's parts, with a sheet for each run of rows.
func book(sheets ...string) map[string]string {
	parts := map[string]string{
		"xl/sharedStrings.xml": `<sst><si><t>id</t></si><si><r><t>amo</t></r><r><t>unt</t></r><rPh><t>x</t></rPh></si><si><t/></si></sst>`,
		"xl/styles.xml": `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="dd\.mm\.yyyy\ hh:mm"/><numFmt numFmtId="165" formatCode="0&quot; days&quot;;[Red]-0"/></numFmts>
			<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="164"/><xf numFmtId="165"/></cellXfs></styleSheet>`,
	}
	names, relations := "", `<Relationship Id="a" Type="x/sharedStrings" Target="sharedStrings.xml"/><Relationship Id="b" Type="x/styles" Target="/xl/styles.xml"/>`
	for i, rows := range sheets {
		names += fmt.Sprintf(`<sheet name="S%d" r:id="r%[1]d"/>`, i)
		relations += fmt.Sprintf(`<Relationship Id="r%d" Type="x/worksheet" Target="worksheets/%[1]d.xml"/>`, i)
		parts[fmt.Sprintf("xl/worksheets/%d.xml", i)] = "<worksheet><sheetData>" + rows + "</sheetData></worksheet>"
	}
	parts["xl/workbook.xml"] = `<workbook xmlns:r="r"><workbookPr/><sheets>` + names + "</sheets></workbook>"
	parts["xl/_rels/workbook.xml.rels"] = "<Relationships>" + relations + "</Relationships>"
	return parts
}

func pack(parts map[string]string, more ...*zip.FileHeader) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, content := range parts {
		w, _ := archive.Create(name)
		_, _ = w.Write([]byte(content))
	}
	for _, header := range more {
		_, _ = archive.CreateRaw(header)
	}
	_ = archive.Close()
	return out.Bytes()
}

// read returns a line for each row and note, or the error.
func read(data []byte) string {
	var said []string
	err := Reader{
		Accept: func(header []string) bool { return slices.Contains(header, "amount") },
		Use: func(s *Sheet) error {
			return s.Each(func(line int, cells []string) error {
				said = append(said, fmt.Sprintf("%s:%d %.200s", s.Name, line, strings.Join(cells, "|")))
				return nil
			})
		},
		Note: func(note string) { said = append(said, note) },
	}.Read(bytes.NewReader(data))
	if err != nil {
		return err.Error()
	}
	return strings.Join(said, "\n")
}

const header = `<row r="1"><c t="inlineStr"><is><t>June</t></is></c></row><row r="3"><c r="A3" t="s"><v>0</v></c><c r="B3" t="s"><v>1</v></c></row>`

func TestCells(t *testing.T) {
	for cells, want := range map[string]string{
		`<c><v>45.990000000000002</v></c><c><v>1.234</v></c><c><v>1.394E9</v></c>`:         "45.99|1.2340|1394000000",
		`<c><v>8815000000000001</v></c><c><v>8815000000000000</v></c>`:                     "8815000000000001|8.815E+15",
		`<c s="1"><v>46183</v></c><c s="2"><v>46183.5</v></c><c s="2"><v>0.125</v></c>`:    "2026-06-10|2026-06-10 12:00:00|03:00:00",
		`<c s="3"><v>46183</v></c><c r="D4" t="b"><v>0</v></c><c t="s"><v>2</v></c>`:       "46183|||false",
		`<c><f>1+1</f><v>2</v></c><c><f>1+1</f></c><c t="e"><v>#N/A</v></c>`:               "2|#FORMULA|#N/A",
		`<c t="inlineStr"><is><r><t>a </t></r><r><t>b</t></r></is></c><c r="XFD4" s="1"/>`: "a b",
	} {
		if got := read(pack(book(header + "<row>" + cells + "</row>"))); got != "S0:4 "+want {
			t.Errorf("%s: got %s, want %s", cells, got, want)
		}
	}
	parts := book(header + `<row><c s="1"><v>44721</v></c></row>`)
	parts["xl/workbook.xml"] = strings.Replace(parts["xl/workbook.xml"], "<workbookPr", `<workbookPr date1904="1"`, 1)
	if got := read(pack(parts)); got != "S0:4 2026-06-10" {
		t.Error(got)
	}
}

func TestEverySheetIsReadOrNamed(t *testing.T) {
	const row = `<row><c><v>1</v></c></row>`
	want := `the sheet "S0" has no header that names an id and an amount, and was not read` + "\nS1:4 1\nS3:4 1"
	if got := read(pack(book(row, header+row, "", header+row))); got != want {
		t.Error(got)
	}
}

func TestLimits(t *testing.T) {
	with := func(rows string) []byte { return pack(book(header + rows)) }
	bomb, cut, long := book(header), book(header+"<row/>"), book(header+strings.Repeat(`<row><c t="s"><v>3</v></c></row>`, 5000))
	delete(bomb, "xl/styles.xml")
	cut["xl/worksheets/0.xml"] = strings.TrimSuffix(cut["xl/worksheets/0.xml"], "</sheetData></worksheet>")
	long["xl/sharedStrings.xml"] = strings.Replace(long["xl/sharedStrings.xml"], "</sst>", "<si><t>"+strings.Repeat("x", 60_000)+"</t></si></sst>", 1)
	for i, c := range []struct {
		data []byte
		want string
	}{
		{pack(bomb, &zip.FileHeader{Name: "xl/styles.xml", Method: zip.Deflate, UncompressedSize64: 1 << 40}), "unpacked, the file is past the limit"},
		{pack(long), "past the limit of 256 MiB"},
		{pack(cut), "unexpected EOF"},
		{pack(map[string]string{"june.csv": "id,amount"}), "unpack it"},
		{with("<row><c><v>" + strings.Repeat("1", 2<<20)), "an XML element is past the limit"},
		{with(strings.Repeat("<a>", 100)), "an XML element is past the limit"},
		{with("<row>" + strings.Repeat("<c/>", maxElementParts+1)), "an XML element is past the limit"},
		{with(`<row><c r="ZZZZZZZZZZZZZZZ4"><v>1</v></c></row>`), "16,384 columns"},
		{with(`<row><c t="s"><v>9</v></c></row>`), "not a whole .xlsx"},
		{[]byte("\xd0\xcf\x11\xe0"), "an old .xls"},
		{[]byte("<OFX><MEMO>" + strings.Repeat("x", 1<<20)), "past the limit of 64 KiB"},
		{[]byte(`<?xml version="1.0"?><Document><CstmrCdtTrfInitn/></Document>`), "neither CAMT.053 nor OFX"},
		{[]byte(`<!DOCTYPE d [<!ENTITY e "1">]><Document><BkToCstmrStmt><Ntry>&e;</Ntry></BkToCstmrStmt></Document>`), "invalid character entity"},
	} {
		if got := read(c.data); !strings.Contains(got, c.want) {
			t.Errorf("%d: got %.200s, want %s", i, got, c.want)
		}
	}
}
