package fuzz

import (
	"archive/zip"
	"bytes"
	"math/big"
	"os"
	"path/filepath"
	"testing"

	"github.com/counterfoil/counterfoil/internal/audit/statement"
)

// fuzzDownload checks that a statement is refused, or else that every row of it is in
// the totals, that they add up, and that nothing is matched to an empty log.
func fuzzDownload(f *testing.F, wrap func([]byte) []byte, seeds ...string) {
	seed(f, seeds...)
	path := filepath.Join(f.TempDir(), "statement")
	f.Fuzz(func(t *testing.T, data []byte) {
		must(t, os.WriteFile(path, wrap(data), 0o600))
		tieOut, err := statement.Read([]string{path}, statement.Options{})
		if err != nil {
			for _, s := range seeds {
				if s == string(data) {
					t.Fatalf("a seed is refused: %v", err)
				}
			}
			return
		}
		defer tieOut.Close()
		tally, err := tieOut.Finish()
		must(t, err)
		rows, sum := 0, new(big.Rat)
		for _, line := range tally.Totals {
			amount, ok := new(big.Rat).SetString(line.Statement)
			switch {
			case !ok || line.Result == "matched" || line.Result == "total" && sum.Cmp(amount) != 0:
				t.Fatalf("%+v", tally.Totals)
			case line.Result == "total":
				sum = new(big.Rat)
			default:
				rows += line.Rows
				sum.Add(sum, amount)
			}
		}
		if rows != tally.Rows {
			t.Fatalf("the totals have %d of %d rows", rows, tally.Rows)
		}
	})
}

func FuzzCAMT(f *testing.F) {
	fuzzDownload(f, bytes.Clone, `<Document><BkToCstmrStmt><Stmt><Acct/>
<Bal><Tp><CdOrPrtry><Cd>OPBD</Cd></CdOrPrtry></Tp><Amt Ccy="EUR">9</Amt><CdtDbtInd>CRDT</CdtDbtInd></Bal>
<Bal><Tp><CdOrPrtry><Cd>CLBD</Cd></CdOrPrtry></Tp><Amt Ccy="EUR">6</Amt><CdtDbtInd>CRDT</CdtDbtInd></Bal>
<Ntry><Amt Ccy="EUR">3.00</Amt><CdtDbtInd>DBIT</CdtDbtInd><Sts>BOOK</Sts><BookgDt><Dt>2026-06-11</Dt></BookgDt><NtryDtls>
<TxDtls><Refs><EndToEndId>a</EndToEndId></Refs><Amt Ccy="EUR">1</Amt><RtrInf/></TxDtls>
<TxDtls><Amt Ccy="EUR">2</Amt><RmtInf><Ustrd>b</Ustrd></RmtInf></TxDtls></NtryDtls></Ntry></Stmt></BkToCstmrStmt></Document>`)
}

func FuzzOFX(f *testing.F) {
	fuzzDownload(f, bytes.Clone,
		"OFXHEADER:100\n<OFX><CURDEF>USD<STMTTRN><TRNTYPE>FEE<DTPOSTED>20260611093000[-5:EST]<TRNAMT>-1,5<FITID>1<NAME>A&amp;B</STMTTRN></OFX>",
		`<?xml version="1.0"?><OFX><!-- c --><STMTTRN><TRNAMT>2.00</TRNAMT><CURRENCY><CURSYM>EUR</CURSYM></CURRENCY><MEMO><![CDATA[m]]></MEMO></STMTTRN></OFX>`)
}

// The input is a workbook's parts with a zero byte between them, since a fuzzer cannot
// guess an archive's checksums.
func FuzzWorkbook(f *testing.F) {
	names := []string{"workbook.xml", "_rels/workbook.xml.rels", "strings.xml", "styles.xml", "sheet.xml"}
	pack := func(data []byte) []byte {
		var out bytes.Buffer
		archive := zip.NewWriter(&out)
		for i, part := range bytes.SplitN(data, []byte{0}, len(names)) {
			w, _ := archive.CreateHeader(&zip.FileHeader{Name: "xl/" + names[i]})
			_, _ = w.Write(part)
		}
		_ = archive.Close()
		return out.Bytes()
	}
	fuzzDownload(f, pack, `<w><workbookPr date1904="0"/><sheet name="S" id="a"/></w>`+"\x00"+
		`<r><Relationship Id="a" Target="sheet.xml"/><Relationship Type="sharedStrings" Target="strings.xml"/><Relationship Type="styles" Target="styles.xml"/></r>`+"\x00"+
		`<sst><si><t>id</t></si><si><r><t>amount</t></r></si></sst>`+"\x00"+
		`<s><numFmts><numFmt numFmtId="164" formatCode="yy"/></numFmts><cellXfs><xf/><xf numFmtId="164"/></cellXfs></s>`+"\x00"+
		`<d><row r="2"><c t="s"><v>0</v></c><c r="B2" t="s"><v>1</v></c><c t="inlineStr"><is><t>date</t></is></c></row>`+
		`<row><c><v>7</v></c><c><v>1.234</v></c><c s="1"><v>46183.5</v></c></row></d>`)
}

func FuzzProviderLayouts(f *testing.F) {
	fuzzDownload(f, bytes.Clone,
		"Date,Time,TimeZone,Type,Status,Currency,Gross,Transaction ID,Balance Impact\n06/10/2026,05:00:00,PDT,General Withdrawal,Completed,USD,-7.00,9X,Debit\n",
		"TransferWise ID,Date,Amount,Currency,Total fees\nFEE-TRANSFER-1,10-06-2026,-0.80,EUR,0\n",
		"Psp Reference,Type,Modification Reference,Gross Debit (GC),Gross Credit (GC),Net Debit (NC)\nQ,Settled,C,,2.00,\n,Fee,June,,,0.22\n",
		"Total Collected,Transaction ID,Payment ID,Event Type\n-$8.00,o,p,Refund\n",
		"Datum;Mededelingen;Af Bij;Bedrag (EUR);X\n20260610;a;Af;8,00;returned\n;Totaal;;8,00;\n")
}
